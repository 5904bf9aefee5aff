package network

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// lanesOf spells out the lanes of a host's first arrivals.
func lanesOf(h *host, n int) (order string) {
	for _, a := range h.arrivals[:n] {
		order += string(rune('0' + a.vl))
	}
	return order
}

func TestArbitration(t *testing.T) {
	for _, tt := range []struct {
		name   string
		config Config
		want   string
	}{
		{"turns", Config{}, "012012012012"},
		{"one high", Config{QoS: QoS{Arbitration: Arbitration{High: 0b100}}}, "222201010101"},
		{"two high", Config{QoS: QoS{Arbitration: Arbitration{High: 0b101}}}, "020202021111"},
		{"weights", Config{QoS: QoS{Arbitration: Arbitration{Weights: [DataLanes]wire.Bytes{3 * packetSize, 1, packetSize + 1}}}}, "000122012211"},
		{"map", Config{QoS: QoS{SLToVL: []wire.VL{7, 5}}}, "257257257257"},
	} {
		s := newStarOf(tt.config, ndr, ndr)
		for sl := range wire.SL(3) {
			for range 4 {
				s.hosts[0].sendOne(wire.Packet{Opcode: wire.WriteMiddle, Len: 4096, DLID: 2, SL: sl})
			}
		}
		s.settle()
		if got := lanesOf(s.hosts[1], 12); got != tt.want {
			t.Errorf("%s: the lanes went in the order %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestAHighLaneDoesNotUpsetTheTurnsOfTheOthers(t *testing.T) {
	// The high lane has half of the link, so its packets come between the others'.
	config := Config{StoreAndForward: true, QoS: QoS{Arbitration: Arbitration{High: 1, Weights: [DataLanes]wire.Bytes{2: 3 * packetSize}}}}
	s := newStarOf(config, ndr, link(topology.HDR, cable), ndr, ndr)
	for vl, h := range s.hosts[1:] {
		h.send(1, wire.VL(vl), 500)
	}
	s.settle()
	var got [3]int
	for _, a := range s.hosts[0].arrivals[100:900] {
		got[a.vl]++
	}
	if want := [3]int{400, 100, 300}; got != want {
		t.Errorf("the lanes sent %v packets, want %v", got, want)
	}
}

// The seeds are fixed, because packets that reach a switch in the same picosecond may go in either order.
func TestLookaheadChangesNoArrivalUnderCredits(t *testing.T) {
	run := func(seed uint64, lookahead event.Time) *rig {
		r := rand.New(rand.NewPCG(seed, 0))
		links := make([]topology.Link, 8)
		for i := range links {
			links[i] = link(topology.EDR+topology.Speed(r.IntN(3)), time.Duration(1+r.IntN(2000)))
		}
		config := Config{Lookahead: lookahead, StoreAndForward: r.IntN(2) == 0, LaneBuffer: wire.Bytes(9+r.IntN(120)) * wire.KiB}
		s := newRing(config, links[:2], links[2:]...)
		for _, h := range s.hosts {
			to, packets := wire.LID(1+r.IntN(3)), r.IntN(150)
			s.Clock.At(event.Time(r.IntN(5e6)), event.Func(func() {
				if to != h.LID {
					h.send(to, 0, packets)
				}
			}))
		}
		s.settle()
		return s
	}
	for seed := range uint64(100) {
		exact := run(seed, 0)
		for _, lookahead := range []event.Time{100 * event.Nanosecond, 3 * event.Microsecond, event.Second} {
			for i, h := range run(seed, lookahead).hosts {
				if want := exact.hosts[i].arrivals; !slices.Equal(h.arrivals, want) {
					t.Fatalf("seed %d, %d ps ahead, host %d:\ngot  %v\nwant %v", seed, lookahead, i, h.arrivals, want)
				}
			}
		}
	}
}
