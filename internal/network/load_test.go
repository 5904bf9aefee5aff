package network

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func TestIdlestAgreesWithASearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := rapid.SampledFrom([]Config{{}, {Lookahead: event.Microsecond}, pfc(2, 0), lossy(Trim, 20*wire.KiB)}).Draw(t, "config")
		s := newStarOf(config, drawLinks(t, 5, 5)...)
		hub, hosts, lanes := s.hosts[0].far, rapid.SampledFrom(s.hosts), rapid.SampledFrom([]wire.VL{0, 1})
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				hosts.Draw(t, "from").send(hosts.Draw(t, "to").LID, lanes.Draw(t, "vl"), rapid.IntRange(1, 50).Draw(t, "packets"))
			},
			"run": func(t *rapid.T) { s.Clock.Run(rapid.IntRange(1, 100).Draw(t, "events")) },
			"rewind": func(*rapid.T) {
				s.settle()
				s.Rewind()
			},
			"": func(t *rapid.T) {
				ports := rapid.Permutation([]topology.PortNum{1, 2, 3, 4, 5}).Draw(t, "ports")[:rapid.IntRange(2, 5).Draw(t, "n")]
				from, vl := rapid.IntRange(0, len(ports)-1).Draw(t, "from"), lanes.Draw(t, "vl")
				want := ports[from]
				for _, num := range slices.Concat(ports[from:], ports[:from]) {
					if hub.Backlog(num, vl) < hub.Backlog(want, vl) {
						want = num
					}
				}
				if got := hub.Idlest(ports, from, vl); got != want {
					t.Fatalf("port %d has %d ps to send, and port %d has %d", got, hub.Backlog(got, vl), want, hub.Backlog(want, vl))
				}
			},
		})
	})
}

func TestBacklogIsTheTimeUntilAPortIsFree(t *testing.T) {
	for _, lookahead := range []event.Time{0, 10 * event.Microsecond} {
		s := newStarOf(Config{Lookahead: lookahead}, sdr, ndr)
		sink := s.incast(20)
		s.runUntil(5 * event.Microsecond)
		free := s.Clock.Now() + sink.far.Backlog(sink.peer.ID.Num, 0)
		s.settle()
		near(t, "the last arrival", sink.arrivals[19].at, free+event.Span(cable))
	}
}
