package network

import (
	"math"
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
)

func lossy(control FlowControl, limit wire.Bytes) Config {
	return Config{Framing: wire.UltraEthernet, StoreAndForward: true, FlowControl: control, QueueLimit: limit}
}

// fullQueue is the limit of a queue in these tests.
const fullQueue = 100 * wire.KiB

// wantFull allows for the packet that found the queue, and for the one on the link.
func wantFull(t *testing.T, p *Port) {
	t.Helper()
	if got := p.PeakQueue(); got < fullQueue-maxFrame || got > fullQueue+2*maxFrame {
		t.Errorf("the queue of %v reached %d bytes, want about %d", p.ID, got, fullQueue)
	}
}

func TestAFullOutputDrops(t *testing.T) {
	shared := func(alpha float64, most wire.Bytes) Config {
		c := lossy(DropShared, 0)
		c.Pool = Pool{Size: 3 * fullQueue, Alpha: alpha, Cap: most}
		return c
	}
	// A lone queue stops where it is alpha times what is left of the pool.
	for name, config := range map[string]Config{"tail": lossy(DropTail, fullQueue), "alpha": shared(0.5, wire.GiB), "cap": shared(8, fullQueue)} {
		t.Run(name, func(t *testing.T) {
			s := newStarOf(config, times(4, ndr)...)
			sink := s.incast(200)
			s.settle()
			if n := int(s.Incidents.Count(sink.peer.ID, incident.BufferFull)); n < 300 || n+len(sink.arrivals) != 600 {
				t.Errorf("%d of 600 arrived; drops: %v", len(sink.arrivals), s.drops())
			}
			if blocked := s.hosts[1].Blocked(); blocked != 0 {
				t.Errorf("a sender waited for %d ps", blocked)
			}
			wantFull(t, sink.peer)
			s.wantEmptyBuffers(t)
		})
	}
}

// With an alpha of 1, two queues and the free pool get a third each.
func TestQueuesShareAPool(t *testing.T) {
	config := lossy(DropShared, 0)
	config.Pool = Pool{Size: 3 * fullQueue, Alpha: 1, Cap: wire.GiB}
	s := newStarOf(config, sdr, sdr, ndr, ndr)
	s.hosts[2].send(1, 0, 200)
	s.hosts[3].send(2, 0, 200)
	s.settle()
	wantFull(t, s.hosts[0].peer)
	wantFull(t, s.hosts[1].peer)
}

func TestTrimmedHeadersAllArriveAndOvertakeTheQueue(t *testing.T) {
	s := newStarOf(lossy(Trim, fullQueue), edr, ndr)
	sink := s.incast(300)
	s.settle()
	if n := sink.marked(wire.Trimmed); len(sink.arrivals) != 300 || n < 150 || n != int(sink.peer.Congestion.Trims) {
		t.Fatalf("%d of 300 arrived, %d of them trimmed, of %d trims", len(sink.arrivals), n, sink.peer.Congestion.Trims)
	}
	var lastWhole wire.PSN
	for _, a := range sink.arrivals {
		if !a.marks.Has(wire.Trimmed) {
			lastWhole = a.psn
		} else if a.psn.Sub(lastWhole) < int(fullQueue/maxFrame)-2 {
			t.Fatalf("the header of packet %d came after packet %d", a.psn, lastWhole)
		}
	}
	trims, whole := sink.peer.Congestion.Trims, s.hosts[1].Sent.Bytes/300
	if want := trims*wire.TrimmedSize + (300-trims)*whole; sink.peer.Sent.Bytes != want {
		t.Errorf("the link carried %d bytes, want %d", sink.peer.Sent.Bytes, want)
	}
	wantFull(t, sink.peer)
}

// The headers alone are more than the link can carry.
func TestHeadersLeaveHalfTheLinkToData(t *testing.T) {
	s := newStarOf(lossy(Trim, fullQueue), append(times(1, sdr), times(4, ndr)...)...)
	sink := s.incast(1000)
	s.runUntil(80 * event.Microsecond)
	headers := sink.marked(wire.Trimmed)
	if share := float64(headers*wire.TrimmedSize) / float64(sink.peer.Sent.Bytes); share < 0.4 || share > 0.55 {
		t.Errorf("%d headers took %.2f of the link", headers, share)
	}
}

func TestSignalsOvertakeDataOnEthernet(t *testing.T) {
	for _, tt := range []struct {
		framing   wire.Framing
		op        wire.Opcode
		overtakes bool
	}{
		{wire.InfiniBand, wire.CNP, false}, {wire.RoCEv2, wire.CNP, true}, {wire.RoCEv2, wire.Acknowledge, false},
		{wire.UltraEthernet, wire.Acknowledge, true}, {wire.UltraEthernet, wire.CreditGrant, true}, {wire.UltraEthernet, wire.SendOnly, false},
	} {
		s := newStarOf(Config{Framing: tt.framing}, sdr, ndr, ndr)
		s.hosts[1].send(1, 0, 20)
		s.runUntil(2 * event.Microsecond)
		s.hosts[2].sendOne(wire.Packet{Opcode: tt.op, DLID: 1})
		s.settle()
		want := 20
		if tt.overtakes {
			want = 1 // behind the packet that is on the link
		}
		if got := s.hosts[0].arrivals; got[want].from != 3 {
			t.Errorf("opcode %#x under framing %d is not arrival %d of %v", tt.op, tt.framing, want, got)
		}
	}
}

func TestAStalledAdapterDropsOnALossyNetwork(t *testing.T) {
	s := newStarOf(lossy(DropTail, wire.MiB), ndr, ndr)
	for _, stalled := range []bool{true, false} {
		s.hosts[0].SetStalled(stalled)
		s.incast(10)
		s.settle()
	}
	if sink := s.hosts[0]; len(sink.arrivals) != 10 || s.Incidents.Count(sink.ID, incident.ReceiverStalled) != 10 {
		t.Errorf("%d of 20 arrived; drops: %v", len(sink.arrivals), s.drops())
	}
}

// An overloaded output stays at its limit, so that sets the depth at which it marks.
func TestMarksFollowTheQueue(t *testing.T) {
	m := Marking{Min: 200 * wire.KiB, Max: 600 * wire.KiB, Chance: 0.4}
	for limit, want := range map[wire.Bytes]float64{190 * wire.KiB: 0, 300 * wire.KiB: 0.1, 500 * wire.KiB: 0.3, 650 * wire.KiB: 1} {
		config := lossy(DropTail, limit)
		config.Marking = m
		s := newStarOf(config, ndr, ndr, ndr)
		sink := s.incast(5000)
		s.runUntil(30 * event.Microsecond)
		sink.arrivals = nil
		s.runUntil(400 * event.Microsecond)
		if got := float64(sink.marked(wire.Congested)) / float64(len(sink.arrivals)); math.Abs(got-want) > want/10 {
			t.Errorf("a queue of %d bytes marked %.3f of its packets, want %.1f", limit, got, want)
		}
	}
}

func TestInfiniBandMarksOnlyAtTheRootOfCongestion(t *testing.T) {
	s := newRing(Config{Marking: Marking{Min: 16 * wire.KiB, Max: 32 * wire.KiB}}, times(2, ndr), sdr, ndr)
	sink := s.incast(500)
	s.settle()
	trunk := s.hosts[1].far.Port(s.hosts[1].far.Static(sink.LID))
	if trunk.PeakQueue() < 2*s.Marking.Max || trunk.Congestion.Marks != 0 {
		t.Errorf("the victim queued %d bytes and marked %d packets", trunk.PeakQueue(), trunk.Congestion.Marks)
	}
	if n := sink.marked(wire.Congested); n < 480 || n != int(sink.peer.Congestion.Marks) {
		t.Errorf("%d of 500 have a mark, and the root counted %d", n, sink.peer.Congestion.Marks)
	}
}
