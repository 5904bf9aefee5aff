package network

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

var ndr, edr, sdr = link(topology.NDR, cable), link(topology.EDR, cable), link(topology.SDR, cable)

// near allows for the rounding of each packet's time to a picosecond.
func near(t *testing.T, what string, got, want event.Time) {
	t.Helper()
	if math.Abs(float64(got-want)) > 1e-4*float64(want) {
		t.Errorf("%s is %d ps, want %d", what, got, want)
	}
}

// A switch cuts through, so a packet is serialised once, by the slower link.
func TestIdleLatency(t *testing.T) {
	for _, links := range [][]topology.Link{{ndr, ndr}, {ndr, edr}, {edr, ndr}, {sdr, link(topology.FDR, cable)}} {
		s := newStar(links...)
		s.hosts[0].send(2, 0, 1)
		s.settle()
		want := event.Span(2*cable+switchLatency) + max(serialisation(links[0]), serialisation(links[1]))
		near(t, links[0].Speed.String()+" to "+links[1].Speed.String(), s.hosts[1].arrivals[0].at, want)
	}
}

func TestASaturatedPathRunsAtItsSlowestLinkInBothDirections(t *testing.T) {
	for _, links := range [][]topology.Link{{ndr, ndr}, {ndr, edr}, {link(topology.FDR, cable), ndr}} {
		s := newStar(links...)
		s.hosts[0].send(2, 0, 1001)
		s.hosts[1].send(1, 0, 1001)
		s.settle()
		for _, h := range s.hosts {
			near(t, "the time for 1,000 packets", h.span(0, 1000), 1000*max(serialisation(links[0]), serialisation(links[1])))
			if want := (Traffic{1001, 1001 * packetSize}); h.Sent != want {
				t.Errorf("sent %+v, want %+v", h.Sent, want)
			}
		}
	}
}

// A credit comes back after its packet has crossed the cable and left the
// switch, and the news has crossed the cable again.
func TestALongLinkIsLimitedByCredits(t *testing.T) {
	const window = int(DefaultLaneBuffer/blockSize) / 65
	for _, latency := range []time.Duration{2 * time.Microsecond, 50 * time.Microsecond} {
		s := newStar(link(topology.NDR, latency), ndr)
		s.hosts[0].send(2, 0, 20*window+1)
		s.settle()
		roundTrip := event.Span(2*latency+switchLatency) + serialisation(ndr)
		near(t, "the time for 20 windows", s.hosts[1].span(0, 20*window), 20*roundTrip)
	}
}

func TestAnIncastDropsNothingAndSharesFairly(t *testing.T) {
	const senders, each = 7, 500
	s := newStar(slices.Repeat([]topology.Link{ndr}, senders+1)...)
	for _, h := range s.hosts[1:] {
		h.send(1, 0, each)
	}
	s.settle()

	sink, count := s.hosts[0], map[wire.LID]int{}
	near(t, "the time for all", sink.span(0, senders*each-1), (senders*each-1)*serialisation(ndr))
	for i, a := range sink.arrivals {
		if int(a.psn) != count[a.from] || math.Abs(float64(count[a.from]-i/senders)) > 1 {
			t.Fatalf("arrival %d is packet %d of LID %d, after %v", i, a.psn, a.from, count)
		}
		count[a.from]++
	}
}

func TestALaneWithoutCreditsBlocksNoOther(t *testing.T) {
	s := newStar(ndr, sdr, ndr)
	s.hosts[0].send(2, 0, 1000)
	s.hosts[0].send(3, 1, 2001)
	s.settle()
	// The slow link takes one packet in 50, and the other lane has the rest.
	free := s.hosts[2].span(1020, 2000)
	near(t, "the time for 980 packets on the free lane", free, 1000*serialisation(ndr))
	near(t, "the time for 999 on the slow one", s.hosts[1].span(0, 999), 999*serialisation(sdr))
}

func TestLanesTakeTurns(t *testing.T) {
	s := newStar(ndr, ndr, ndr, ndr)
	for i, vl := range []wire.VL{0, 3, DataLanes - 1} {
		s.hosts[0].send(wire.LID(i+2), vl, 101)
	}
	s.settle()
	for _, h := range s.hosts[1:] {
		near(t, "the time for 100 packets", h.span(0, 100), 300*serialisation(ndr))
	}
}

// Each run is many windows long, so it ends only if drops return their credits.
func TestDropsAreRecordedWhereTheyHappen(t *testing.T) {
	hub := func(num topology.PortNum) topology.Port { return topology.Port{Node: 2, Num: num} }
	for _, tt := range []struct {
		to     wire.LID
		fault  *Impairment
		reason incident.Reason
		where  topology.Port
	}{
		{0, nil, incident.NoRoute, hub(1)},
		{99, nil, incident.NoRoute, hub(1)},
		{3, nil, incident.LinkDown, hub(3)},
		{2, &Impairment{Lose: 1}, incident.Lost, topology.Port{Node: 0, Num: 1}},
		{2, &Impairment{Corrupt: 1}, incident.Corrupted, hub(1)},
	} {
		s := newStar(ndr, ndr)
		s.hosts[0].Impair(tt.fault)
		s.hosts[0].send(tt.to, 0, 200)
		s.settle()
		if s.Incidents.Count(tt.where, tt.reason) != 200 || len(s.hosts[1].arrivals) != 0 {
			t.Errorf("want 200 of %v at %v, got %v", tt.reason, tt.where, maps.Collect(s.Incidents.Totals))
		}
	}
}

func TestDuplicationAndReorderingLoseNothing(t *testing.T) {
	s := newStar(ndr, ndr)
	s.hosts[0].Impair(&Impairment{Duplicate: 1, Reorder: 0.5, Delay: event.Microsecond})
	s.hosts[0].send(2, 0, 200)
	s.settle()
	var psns []wire.PSN
	for _, a := range s.hosts[1].arrivals {
		psns = append(psns, a.psn)
	}
	if len(psns) != 400 || slices.IsSorted(psns) || len(slices.Compact(slices.Sorted(slices.Values(psns)))) != 200 {
		t.Errorf("received %v", psns)
	}
}

func TestLoopbackNeverReachesTheCable(t *testing.T) {
	s := newStar(ndr)
	h := s.hosts[0]
	h.Impair(&Impairment{Lose: 1})
	h.send(h.LID, 0, 100)
	s.settle()
	near(t, "the last arrival", h.arrivals[99].at, 100*serialisation(ndr))
	if h.Sent != (Traffic{}) {
		t.Errorf("sent %+v", h.Sent)
	}
}

func TestAfterRewindARunRepeatsItself(t *testing.T) {
	s := newStar(link(topology.NDR, 5*time.Microsecond), edr)
	var runs [2][]arrival
	for i := range runs {
		s.hosts[0].send(2, 0, 100)
		s.settle()
		s.Rewind()
		runs[i], s.hosts[1].arrivals = s.hosts[1].arrivals, nil
	}
	if len(runs[0]) != 100 || !slices.Equal(runs[0], runs[1]) {
		t.Errorf("first %v\nthen  %v", runs[0], runs[1])
	}
}
