package routing

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// hopsTo relaxes every trunk until no distance to a switch shrinks. Switches that do not reach it have no entry.
func hopsTo(f *topology.Fabric, target topology.NodeID) map[topology.NodeID]int {
	hops := map[topology.NodeID]int{target: 0}
	for changed := true; changed; {
		changed = false
		for from, to := range trunkEnds(f) {
			there, reaches := hops[to.Node]
			if here, known := hops[from.Node]; reaches && (!known || there+1 < here) {
				hops[from.Node], changed = there+1, true
			}
		}
	}
	return hops
}

// trunkEnds yields each link between switches in both directions.
func trunkEnds(f *topology.Fabric) func(func(from, to topology.Port) bool) {
	return func(yield func(from, to topology.Port) bool) {
		for _, l := range f.Links {
			if trunk(f, l) && (!yield(l.A, l.B) || !yield(l.B, l.A)) {
				return
			}
		}
	}
}

// nearerPorts returns the ports of each switch that lead nearer to another.
func nearerPorts(f *topology.Fabric, target topology.NodeID) map[topology.NodeID][]topology.PortNum {
	hops, ports := hopsTo(f, target), map[topology.NodeID][]topology.PortNum{}
	for from, to := range trunkEnds(f) {
		if hops[to.Node] < hops[from.Node] {
			ports[from.Node] = append(ports[from.Node], from.Num)
		}
	}
	return ports
}

func TestMultipathHasAllAndOnlyTheShortestNextHops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := damage(t, randomFabric(t))
		lids, err := assignLIDs(f, topology.LMC(rapid.IntRange(0, 2).Draw(t, "lmc")))
		if err != nil {
			t.Fatal(err)
		}
		want := map[wire.LID]map[topology.NodeID][]topology.PortNum{} // Other LIDs are left to the tables.
		for _, l := range f.Links {
			for host, sw := range map[topology.Port]topology.NodeID{l.A: l.B.Node, l.B: l.A.Node} {
				if f.Nodes[host.Node].Kind == topology.Adapter && f.Nodes[sw].Kind == topology.Switch {
					ports := nearerPorts(f, sw)
					for i := range lids.Count(host) {
						want[lids.Of(host)+wire.LID(i)] = ports
					}
				}
			}
		}
		all := Multipath(f, lids)
		for _, sw := range switchesOf(f) {
			for lid := range lids.Last() + 2 {
				got := slices.Sorted(slices.Values(all[sw].Of(lid)))
				if slices.Sort(want[lid][sw]); !slices.Equal(got, want[lid][sw]) {
					t.Fatalf("%s reaches LID %d by %v, want %v", f.Nodes[sw].Name, lid, got, want[lid][sw])
				}
			}
		}
	})
}
