package network

import (
	"slices"
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/topology"
)

// overloadRing has four hosts each send three switches on, so that the trunks wait for one another.
func overloadRing(config Config) *rig {
	s := newRing(config, times(4, edr), times(4, ndr)...)
	for i, h := range s.hosts {
		h.send(s.hosts[(i+3)%4].LID, 2, 500)
	}
	s.settle()
	return s
}

func TestJamFindsACycleOfBuffers(t *testing.T) {
	for _, config := range []Config{{}, pfc(2, 0)} {
		s := overloadRing(config)
		lanes, cycle := s.Jam()
		if !cycle || len(lanes) != 4 {
			t.Fatalf("found %v; a cycle: %v", lanes, cycle)
		}
		for i, l := range lanes {
			if next := lanes[(i+1)%4]; s.Port(l.Port).far.ID != next.Port.Node || l.VL != 2 || l.Queued < packetSize {
				t.Errorf("%v does not wait for %v", l, next)
			}
		}
	}
}

func TestTheWatchdogBreaksACycle(t *testing.T) {
	s := overloadRing(pfc(2, 100*event.Microsecond))
	if lanes, _ := s.Jam(); lanes != nil || s.drops()[incident.PauseWatchdog] == 0 {
		t.Errorf("%v still wait; drops: %v", lanes, s.drops())
	}
	s.wantEmptyBuffers(t)
}

func TestJamFollowsAChainToAStalledAdapter(t *testing.T) {
	s := newRing(Config{}, times(2, ndr), ndr, ndr)
	from, to := s.hosts[0], s.hosts[1]
	to.SetStalled(true)
	from.send(to.LID, 0, 200)
	s.settle()
	const full = DefaultLaneBuffer / (65 * blockSize) * packetSize
	want := []Stoppage{{topology.Port{Node: from.far.ID, Num: from.far.Static(to.LID)}, 0, full}, {to.peer.ID, 0, full}}
	if lanes, cycle := s.Jam(); cycle || !slices.Equal(lanes, want) {
		t.Errorf("found %v (a cycle: %v), want %v", lanes, cycle, want)
	}
	to.SetStalled(false)
	s.settle()
	if lanes, _ := s.Jam(); lanes != nil {
		t.Errorf("%v still wait", lanes)
	}
}
