package routing

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/topology"
)

func changedShare(a, b *Routes) float64 {
	var changed, all int
	for id, table := range a.Tables {
		for lid, port := range table {
			if all++; b.Tables[id][lid] != port {
				changed++
			}
		}
	}
	return float64(changed) / float64(max(all, 1))
}

func TestRerouteIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := route(t, randomFabric(t), Options{LMC: topology.LMC(rapid.IntRange(0, 1).Draw(t, "lmc"))})
		for range 2 {
			c = reroute(t, c, damage(t, c.Fabric))
			wantSound(t, c)
		}
	})
}

// A real cluster's tables may have loops, nonsense, or be short or missing.
func TestRerouteMendsAnyTables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := route(t, randomFabric(t), Options{Engine: Shortest})
		c.routes.Engine = "file"
		for _, sw := range switchesOf(c.Fabric) {
			table := c.routes.Tables[sw]
			table[rapid.IntRange(0, len(table)-1).Draw(t, "lid")] = topology.PortNum(rapid.Uint8().Draw(t, "port"))
			c.routes.Tables[sw] = table[:len(table)-rapid.IntRange(0, len(table)).Draw(t, "missing")]
		}
		wantSound(t, reroute(t, c, damage(t, c.Fabric)))
	})
}

func TestRerouteWithoutAFaultChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := route(t, damage(t, randomFabric(t)), Options{LMC: 1})
		if share := changedShare(c.routes, reroute(t, c, c.Fabric).routes); share != 0 {
			t.Fatalf("%s changes %.2f%% of the entries", c.routes.Engine, 100*share)
		}
	})
}

func TestOneLostUplinkChangesLittle(t *testing.T) {
	for _, spec := range []string{"fattree:radix=32", "fattree:hosts=512", "fattree:tiers=3,radix=12"} {
		for _, engine := range []Engine{FatTree, "file"} {
			old := route(t, load(t, spec), Options{})
			old.routes.Engine = engine
			c := reroute(t, old, withoutFirstTrunk(old.Fabric))
			share := changedShare(old.routes, c.routes)
			t.Logf("%s: %.2f%%", spec, 100*share)
			if share > 0.01 {
				t.Errorf("%s: %.2f%% of the entries change", spec, 100*share)
			}
			if err := c.reachability(false); err != nil {
				t.Error(err)
			}
			wantBalanced(t, spec, c, 1.15)
		}
	}
}

func TestOneLostLinkKeepsTheEngine(t *testing.T) {
	for _, spec := range []string{"torus:dims=6x5", "dragonfly:groups=9,switches=4,hosts=36"} {
		old := route(t, load(t, spec), Options{})
		for _, lost := range old.Links {
			c := reroute(t, old, without(old.Fabric, func(l topology.Link) bool { return l == lost }))
			wantSound(t, c)
			if share := changedShare(old.routes, c.routes); c.routes.Engine != old.routes.Engine || share > 0.1 {
				t.Errorf("%s without %s: %s changes %.1f%% of the entries", spec, old.PortName(lost.A), c.routes.Engine, 100*share)
			}
		}
	}
}

func TestRerouteNeedsTheSameNodes(t *testing.T) {
	c := route(t, load(t, "small"), Options{})
	other := *c.Fabric
	other.Nodes = slices.Clone(c.Nodes[1:])
	if _, err := Reroute(c.routes, c.Fabric, &other); err == nil {
		t.Error("another fabric is accepted")
	}
}

func BenchmarkReroute(b *testing.B) {
	c := route(b, load(b, "fattree:hosts=8192"), Options{})
	after := withoutFirstTrunk(c.Fabric)
	for b.Loop() {
		if _, err := Reroute(c.routes, c.Fabric, after); err != nil {
			b.Fatal(err)
		}
	}
}
