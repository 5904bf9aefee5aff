package network

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// wantAllReturned checks that a network at rest has every credit back, and no copy left.
func (r *rig) wantAllReturned(t rapid.TB) {
	t.Helper()
	r.wantEmptyBuffers(t)
	for i := range r.ports {
		for l := range r.ports[i].lanes {
			if l.collect(1 << 62); l.credits != blocks(r.LaneBuffer/blockSize) {
				t.Errorf("VL %d of %v is left with %d credits", l.vl, l.port.ID, l.credits)
			}
		}
	}
	if r.copies != 0 {
		t.Errorf("%d copies are still counted", r.copies)
	}
}

// The hub's spare port has no cable, and its port 0 takes no part.
func TestEachMemberGetsOneCopyAndCreditsReturn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newStar(rapid.SliceOfN(rapid.SampledFrom([]topology.Link{ndr, sdr}), 2, 5).Draw(t, "links")...)
		hub := r.hosts[0].far
		hub.Groups = make([]PortSet, 1)
		for num := range topology.PortNum(len(r.hosts) + 2) {
			if rapid.Bool().Draw(t, "member") {
				hub.Groups[0].Add(num)
			}
		}
		sent, all := make([]int, len(r.hosts)), 0
		for i, h := range r.hosts {
			sent[i] = rapid.IntRange(0, 80).Draw(t, "packets")
			all += sent[i]
			h.send(wire.FirstMulticastLID, 0, sent[i])
			h.send(wire.FirstMulticastLID+1, 1, 40) // which is beyond the table
		}
		r.settle()
		for i, h := range r.hosts {
			want := 0
			if hub.Groups[0].Has(h.peer.ID.Num) {
				want = all - sent[i]
			}
			if len(h.arrivals) != want || h.peer.SentMulticast != uint64(want) {
				t.Errorf("host %d got %d packets, counted as %d; want %d", i, len(h.arrivals), h.peer.SentMulticast, want)
			}
		}
		r.wantAllReturned(t)
	})
}

func TestASlowMemberHoldsTheSenderBack(t *testing.T) {
	r := newStar(ndr, ndr, sdr, ndr)
	hub := r.hosts[0].far
	hub.Groups = []PortSet{{0b11110}}
	r.hosts[0].send(wire.FirstMulticastLID, 0, 1000)
	r.settle()
	if peak := hub.Port(3).PeakQueue(); peak > 2*DefaultLaneBuffer || len(r.hosts[2].arrivals) != 1000 {
		t.Errorf("%d bytes waited for it, and it got %d packets", peak, len(r.hosts[2].arrivals))
	}
}

func TestALoopInTheMulticastTablesEnds(t *testing.T) {
	r := newRing(Config{}, times(3, ndr), times(3, ndr)...)
	for _, h := range r.hosts {
		h.far.Groups = []PortSet{{0b1101110}} // the hosts and both trunks
	}
	r.hosts[0].send(wire.FirstMulticastLID, 0, 4)
	if !r.Clock.Run(100_000) || r.drops()[incident.Looping] != 8 {
		t.Errorf("4 packets went round both ways, and the drops are %v", r.drops())
	}
	r.wantAllReturned(t)
}

func TestAStormIsBounded(t *testing.T) {
	r := newStar(ndr, ndr, ndr)
	r.hosts[0].far.Groups = []PortSet{{0b1110}}
	r.copies = maxCopies
	r.hosts[0].send(wire.FirstMulticastLID, 0, 50)
	r.settle()
	if got := len(r.hosts[1].arrivals) + len(r.hosts[2].arrivals); got != 50 || r.drops()[incident.MulticastStorm] != 50 {
		t.Errorf("%d packets arrived, and the drops are %v", got, r.drops())
	}
	r.copies -= maxCopies
	r.wantAllReturned(t)
}
