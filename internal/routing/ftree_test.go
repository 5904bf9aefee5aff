package routing

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ibfab/ibfab/topology"
)

// scramble renumbers the switches and their ports, as real cabling and a dump's order do.
func scramble(f *topology.Fabric) *topology.Fabric {
	random, switches := rand.New(rand.NewPCG(3, 4)), switchesOf(f)
	nodes := slices.Clone(f.Nodes)
	ids, ports := make(map[topology.NodeID]topology.NodeID), make(map[topology.NodeID][]int)
	for i, j := range random.Perm(len(switches)) {
		id := switches[i]
		f.Nodes[switches[j]], ids[id], ports[id] = nodes[id], switches[j], random.Perm(int(nodes[id].Ports))
	}
	for i := range f.Links {
		for _, p := range []*topology.Port{&f.Links[i].A, &f.Links[i].B} {
			if nums := ports[p.Node]; nums != nil {
				*p = topology.Port{Node: ids[p.Node], Num: topology.PortNum(nums[p.Num-1] + 1)}
			}
		}
	}
	return f
}

func TestShiftsHaveOneFlowALink(t *testing.T) {
	for _, spec := range []string{
		"small", "fattree:radix=16", "fattree:hosts=128", "fattree:radix=16,hosts=40",
		"fattree:tiers=3,radix=4", "fattree:tiers=3,radix=6", "fattree:tiers=3,radix=8",
		"fattree:tiers=3,radix=8,hosts=64", "fattree:tiers=3,radix=8,hosts=32", "fattree:tiers=3,radix=8,hosts=48",
	} {
		aggregated := load(t, spec)
		for _, sw := range switchesOf(aggregated) {
			attach(aggregated, sw, topology.Aggregator)
		}
		for i, f := range []*topology.Fabric{load(t, spec), scramble(load(t, spec)), aggregated} {
			c := route(t, f, Options{Engine: FatTree})
			wantSound(t, c)
			if got := c.worstShift(); got != 1 {
				t.Errorf("%s, variant %d: a shift puts %d flows on a link", spec, i, got)
			}
		}
	}
}

// leafBound is the least that the worst link can carry: the fair share of some switch's own traffic.
func leafBound(c *checker) (bound int) {
	for _, sw := range switchesOf(c.Fabric) {
		var ends, trunks int
		for _, p := range c.peers[sw] {
			if p.Num != 0 && c.isSwitch(p.Node) {
				trunks++
			} else if p.Num != 0 {
				ends++
			}
		}
		bound = max(bound, ends*(len(c.ends)-ends)/max(trunks, 1))
	}
	return bound
}

func wantBalanced(t *testing.T, name string, c *checker, slack float64) {
	t.Helper()
	worst, bound := c.worstLoad(), leafBound(c)
	t.Logf("%s: worst %d, bound %d", name, worst, bound)
	if c.routes.Engine != FatTree || float64(worst) > slack*float64(bound) {
		t.Errorf("%s: %s puts %d pairs on a link, where %d may be enough", name, c.routes.Engine, worst, bound)
	}
}

func TestImperfectTreesStayBalanced(t *testing.T) {
	for _, spec := range []string{"fattree:radix=24", "fattree:radix=32,hosts=128", "fattree:tiers=3,radix=12", "dgx-h100:hosts=64"} {
		for _, lost := range []float64{0, 0.02, 0.1} {
			wantBalanced(t, spec, route(t, withoutTrunks(load(t, spec), lost), Options{}), 1.15)
		}
	}
}

func TestTiersOfOddTrees(t *testing.T) {
	hostsOn := func(spec, prefix string) *topology.Fabric {
		f := load(t, spec)
		for _, sw := range switchesOf(f) {
			if strings.HasPrefix(f.Nodes[sw].Name, prefix) {
				attach(f, sw, topology.Adapter)
			}
		}
		return f
	}
	emptyLeaf := func(spec string) *topology.Fabric {
		f := load(t, spec)
		return without(f, func(l topology.Link) bool { return !trunk(f, l) && l.B.Node == node(t, f, "leaf1") })
	}
	const two, three = "fattree:radix=12", "fattree:tiers=3,radix=8"
	for i, f := range []*topology.Fabric{
		hostsOn(two, "spine"), hostsOn(three, "spine"), hostsOn(three, "core"), emptyLeaf(two), emptyLeaf(three),
	} {
		c := route(t, f, Options{Engine: FatTree})
		wantSound(t, c)
		// On three tiers, all paths between upper switches of different planes turn at one leaf.
		if i != 1 && i != 2 {
			wantBalanced(t, f.Name, c, 1.15)
		}
		g := newGraph(f, c.routes.LIDs)
		for v, tier := range findTiers(g) {
			if name := f.Nodes[g.nodes[v]].Name; tier > 2 || !strings.HasPrefix(name, []string{"leaf", "spine", "core"}[tier]) {
				t.Errorf("fabric %d: %s is in tier %d", i, name, tier)
			}
		}
	}
}

func TestSlowLinksCarryLess(t *testing.T) {
	f := load(t, "fattree:radix=16")
	slow := &f.Links[len(f.Links)-1]
	slow.Width = 1
	loads := route(t, f, Options{}).loads(0)
	// The leaf's 8 × 120 pairs go over 7¼ links.
	for _, p := range []topology.Port{slow.A, slow.B} {
		if loads[p] < 24 || loads[p] > 40 {
			t.Errorf("%s carries %d pairs, want about 33", f.PortName(p), loads[p])
		}
	}
}

func loadDump(t testing.TB, name string) *topology.Fabric {
	t.Helper()
	dir := os.Getenv("IBFAB_TEST_DATA")
	if dir == "" {
		t.Skip("IBFAB_TEST_DATA is not set")
	}
	return load(t, filepath.Join(dir, "fabrics", name))
}

func TestRealClusters(t *testing.T) {
	// The worst link under the best of OpenSM 3.3.23's minhop, updn and ftree.
	for name, opensm := range map[string]int{"ndr-topograph.ibnetdiscover": 1830, "hdr-ufm-putty.ibnetdiscover": 10960} {
		c := route(t, loadDump(t, name), Options{})
		if err := c.reachability(false); err != nil {
			t.Error(err)
		}
		wantBalanced(t, name, c, 1.25)
		if worst := c.worstLoad(); worst > opensm {
			t.Errorf("%s: the worst link carries %d pairs, and %d under OpenSM", name, worst, opensm)
		}
	}
}
