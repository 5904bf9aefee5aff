package routing

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/topology"
)

// The addresses are any that ports might be found with: missing, misaligned or taken twice too.
func TestRenumberKeepsEveryPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old := route(t, randomFabric(t), Options{LMC: topology.LMC(rapid.IntRange(0, 1).Draw(t, "old LMC"))})
		f, ports := *old.Fabric, old.routes.LIDs.addressed(old.Fabric)
		f.Nodes = slices.Clone(f.Nodes)
		for _, p := range ports {
			a := topology.Address{Port: p.Num, LID: topology.LID(2 * rapid.IntRange(0, 150).Draw(t, "LID")), LMC: topology.LMC(rapid.IntRange(0, 2).Draw(t, "LMC"))}
			f.Nodes[p.Node].Addresses = append(slices.Clip(f.Nodes[p.Node].Addresses), a)
		}
		routes, err := Renumber(old.routes, &f)
		if err != nil {
			t.Fatal(err)
		}
		lids, err := AssignLIDs(&f)
		if err != nil || !slices.Equal(lids.blocks, routes.LIDs.blocks) {
			t.Fatalf("the LIDs are not those of the fabric: %v", err)
		}
		for id, was := range old.routes.Tables {
			var want Table
			if was != nil {
				want = slices.Repeat(Table{NoRoute}, int(lids.Last())+1)
				for _, p := range ports {
					for i := range lids.Count(p) {
						want[int(lids.Of(p))+i] = was[int(old.routes.LIDs.Of(p))+i%old.routes.LIDs.Count(p)]
					}
				}
			}
			if !slices.Equal(routes.Tables[id], want) {
				t.Fatalf("node %d has %v, want %v", id, routes.Tables[id], want)
			}
		}
	})
}
