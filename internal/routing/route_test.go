package routing

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/topology"
)

func TestEnginesAreSoundOnDamagedFabrics(t *testing.T) {
	for _, engine := range []Engine{Auto, UpDown} {
		t.Run(string(engine), rapid.MakeCheck(func(t *rapid.T) {
			f := damage(t, randomFabric(t))
			o := Options{Engine: engine, LMC: topology.LMC(rapid.IntRange(0, 1).Draw(t, "lmc"))}
			c := route(t, f, o)
			wantSound(t, c)
			slices.Reverse(f.Links)
			if !reflect.DeepEqual(route(t, f, o).routes.Tables, c.routes.Tables) {
				t.Fatal("the order of the links changes the tables")
			}
		}))
	}
}

func TestMinHopTakesShortestPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if err := route(t, randomFabric(t), Options{Engine: Shortest}).reachability(true); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCheckerFindsCreditLoops(t *testing.T) {
	if !route(t, load(t, "torus:dims=5"), Options{Engine: Shortest}).hasCreditLoop() {
		t.Error("minhop makes no loop on a ring")
	}
	for _, spec := range []string{"torus:dims=5x5", "dragonfly:groups=9,switches=4,hosts=72"} {
		c := route(t, load(t, spec), Options{})
		if c.routes.Lanes = nil; !c.hasCreditLoop() {
			t.Errorf("%s has no loop on one lane", spec)
		}
	}
}

func TestAutoSaysWhy(t *testing.T) {
	shapeless := func(f *topology.Fabric) *topology.Fabric { f.Shape = topology.NoShape; return f }
	dragonfly := "dragonfly:groups=9,switches=4,hosts=72"
	for _, c := range []struct {
		fabric *topology.Fabric
		engine Engine
		why    string
	}{
		{load(t, "fattree:tiers=1,radix=4"), FatTree, "a tree of 1 tier"},
		{load(t, "small"), FatTree, "a tree of 2 tiers"},
		{withoutTrunks(load(t, "fattree:tiers=3,radix=8"), 0.1), FatTree, "a tree of 3 tiers"},
		{load(t, "dgx-h100:hosts=32"), FatTree, "a tree of 2 tiers"},
		{load(t, "torus:dims=4x4x4"), DimensionOrder, "a torus of 3 dimensions"},
		{withoutFirstTrunk(load(t, "torus:dims=6x5")), DimensionOrder, "a torus of 2 dimensions"},
		{withoutTrunks(load(t, "torus:dims=6x5"), 0.3), UpDown, "lost links cut a ring"},
		{load(t, dragonfly), Dragonfly, "a dragonfly of 9 groups"},
		{withoutTrunks(load(t, dragonfly), 0.1), Dragonfly, "a dragonfly of 9 groups"},
		{withoutTrunks(load(t, "dragonfly:groups=19,switches=6,hosts=114"), 0.1), Dragonfly, "a dragonfly of 19 groups"},
		{withoutTrunks(load(t, dragonfly), 0.5), UpDown, "no minimal path or short detour is left"},
		{shapeless(load(t, "torus:dims=4x4")), UpDown, "not a tree"},
		{shapeless(load(t, dragonfly)), UpDown, "not a tree"},
	} {
		routed := route(t, c.fabric, Options{})
		if r := routed.routes; r.Engine != c.engine || !strings.Contains(r.Why, c.why) {
			t.Errorf("%s: %s because %s; want %s and %q", c.fabric.Name, r.Engine, r.Why, c.engine, c.why)
		}
		wantSound(t, routed)
	}
}

func TestRouteRefuses(t *testing.T) {
	for _, c := range []struct {
		spec string
		o    Options
		want string
	}{
		{"small", Options{Engine: "lash"}, `no routing engine "lash"; use auto`},
		{"small", Options{LMC: 8}, "no LMC 8; use 0 to 7"},
		{"fattree:hosts=512", Options{LMC: 7}, "use an LMC below 7"},
		{"small", Options{Engine: DimensionOrder}, "no coordinates; use auto or updn"},
		{"small", Options{Engine: Dragonfly}, "no groups; use auto or updn"},
		{"torus:dims=4x4", Options{Engine: FatTree}, "8 of 16 adapter ports would be above the leaves"},
		{"torus:dims=4x4x4x4x4", Options{Engine: DimensionOrder}, "16 SLs allow for 4"},
	} {
		if _, err := Route(load(t, c.spec), c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v gives %v, want %q", c.spec, c.o, err, c.want)
		}
	}
}

func TestDimensionOrderIsMinimalAndEven(t *testing.T) {
	c := route(t, load(t, "torus:dims=4x4x4"), Options{})
	if err := c.reachability(true); err != nil {
		t.Error(err)
	}
	// 64² pairs average one hop in each of 3 dimensions, over 6 × 64 directed links.
	if got := c.worstLoad(); got != 32 {
		t.Errorf("the worst link carries %d pairs, want 32", got)
	}
}

func TestLMCTakesDifferentPaths(t *testing.T) {
	f := load(t, "fattree:tiers=3,radix=8")
	c := route(t, f, Options{LMC: 4})
	from, to := c.peer(c.ends[0]).Node, c.ends[len(c.ends)-1]
	paths := make(map[string]bool)
	for offset := range c.routes.LIDs.Count(to) {
		path, _ := c.walk(from, to, offset)
		paths[fmt.Sprint(path)] = true
		for p, n := range c.loads(offset) {
			if n >= len(c.ends) {
				t.Fatalf("at offset %d, %s carries %d pairs", offset, f.PortName(p), n)
			}
		}
	}
	if len(paths) != 16 {
		t.Errorf("16 LIDs take %d paths", len(paths))
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, spec := range []string{
		"fattree:hosts=1024", "fattree:hosts=8192", "fattree:hosts=32768", "dgx-h100:hosts=4096",
		"torus:dims=12x12x12", "dragonfly:groups=33,switches=16,hosts=4224",
	} {
		b.Run(spec, func(b *testing.B) { benchmarkRoute(b, load(b, spec)) })
	}
	for _, spec := range []string{"fattree:hosts=8192", "fattree:hosts=32768"} {
		b.Run(spec+",damaged", func(b *testing.B) { benchmarkRoute(b, withoutTrunks(load(b, spec), 0.02)) })
	}
	b.Run("hdr-dump", func(b *testing.B) { benchmarkRoute(b, loadDump(b, "hdr-ufm-putty.ibnetdiscover")) })
}

func benchmarkRoute(b *testing.B, f *topology.Fabric) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Route(f, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
