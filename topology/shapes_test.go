package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGPUClusters(t *testing.T) {
	for _, tt := range []struct {
		spec   string
		nodes  [4]int // by tier
		gpus   int
		nvlink Rate
		rate   Rate // of a host's link
	}{
		{"dgx-h100", [4]int{256, 8, 4}, 8, 3600e9, 400e9},
		{"dgx-h100:hosts=128", [4]int{1024, 32, 16}, 8, 3600e9, 400e9},
		{"dgx-h100:hosts=4096", [4]int{32768, 1024, 1024, 512}, 8, 3600e9, 400e9},
		{"dgx-h100:hosts=96,oversub=3", [4]int{768, 16, 4}, 8, 3600e9, 400e9},
		{"dgx-h100:hosts=64,split=2", [4]int{512, 8, 4}, 8, 3600e9, 200e9},
		{"dgx-a100:hosts=100", [4]int{800, 40, 20}, 8, 2400e9, 200e9},
		{"dgx-a100:hosts=1,speed=ndr", [4]int{8, 8, 4}, 8, 2400e9, 400e9},
		{"dgx-b200:hosts=33,gpus-per-host=4", [4]int{132, 8, 4}, 4, 7200e9, 400e9},
	} {
		f := mustLoad(t, tt.spec)
		var nodes [4]int
		for _, n := range f.Nodes {
			nodes[tierOf(n)]++
		}
		if h := f.Hosts[len(f.Hosts)-1]; nodes != tt.nodes || h.GPUs != tt.gpus || h.NVLink != tt.nvlink || f.Links[0].DataRate() != tt.rate {
			t.Errorf("%s has nodes %v, host %+v and link %+v", tt.spec, nodes, h, f.Links[0])
		}
		plugs, rails := f.plugs(), make(map[NodeID]int)
		for _, h := range f.Hosts {
			for rail, id := range h.Adapters {
				leaf := plugs[id][0].far.Node
				if other, seen := rails[leaf]; seen && other != rail {
					t.Fatalf("%s: %s serves rails %d and %d", tt.spec, f.Nodes[leaf].Name, other, rail)
				}
				rails[leaf] = rail
			}
		}
	}
}

func TestSetHostType(t *testing.T) {
	f := mustLoad(t, "small")
	if err := f.SetHostType("dgx-h10"); err == nil || !strings.Contains(err.Error(), `did you mean "dgx-h100"`) || f.Hosts[0].GPUs != 0 {
		t.Errorf("error %v", err)
	}
	if err := f.SetHostType("dgx-b200"); err != nil || f.Hosts[7].GPUs != 8 || f.Hosts[7].NVLink != 7200e9 {
		t.Errorf("host %+v, error %v", f.Hosts[7], err)
	}
}

// switchLinks returns the places at the ends of each link between switches.
func switchLinks(t *rapid.T, spec string) (f *Fabric, pairs [][2][]int) {
	f, err := Load(spec)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range f.Links {
		if a, b := f.Nodes[l.A.Node], f.Nodes[l.B.Node]; a.Kind == Switch {
			pairs = append(pairs, [2][]int{a.Place, b.Place})
		}
	}
	return f, pairs
}

func TestDragonflyProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups, size := rapid.IntRange(2, 10).Draw(t, "groups"), rapid.IntRange(1, 5).Draw(t, "switches")
		global := ceilDiv(groups-1, size) + rapid.IntRange(0, 4).Draw(t, "spare")
		f, pairs := switchLinks(t, fmt.Sprintf("dragonfly:groups=%d,switches=%d,global=%d", groups, size, global))
		local, between, bySwitch := make(map[string]bool), make(map[[2]int]int), make([]int, groups*size)
		for _, p := range pairs {
			if a, b := p[0], p[1]; a[0] == b[0] {
				local[fmt.Sprint(a[0], min(a[1], b[1]), max(a[1], b[1]))] = true
			} else {
				between[[2]int{min(a[0], b[0]), max(a[0], b[0])}]++
				bySwitch[a[0]*size+a[1]]++
				bySwitch[b[0]*size+b[1]]++
			}
		}
		if f.Shape != Dragonfly || len(local) != groups*size*(size-1)/2 || len(between) != groups*(groups-1)/2 ||
			slices.Max(bySwitch) > min(global, slices.Min(bySwitch)+1) {
			t.Fatalf("%d local links; global links %v, by switch %v", len(local), between, bySwitch)
		}
		for pair, n := range between {
			if n != size*global/(groups-1) {
				t.Fatalf("groups %v have %d links", pair, n)
			}
		}
	})
}

func TestTorusProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dims := rapid.SliceOfN(rapid.IntRange(1, 5), 1, 3).Draw(t, "dims")
		f, pairs := switchLinks(t, "torus:dims="+strings.ReplaceAll(strings.Trim(fmt.Sprint(dims), "[]"), " ", "x"))
		want, seen := 0, make(map[string]bool)
		for _, size := range dims {
			want += len(f.Hosts) * min(size-1, 2) / 2
		}
		for _, p := range pairs {
			steps := 0
			for d, size := range dims {
				ahead := (p[0][d] - p[1][d] + size) % size
				steps += min(ahead, size-ahead)
			}
			if steps != 1 || seen[fmt.Sprint(p[0], p[1])] {
				t.Fatalf("a link too many joins %v", p)
			}
			seen[fmt.Sprint(p[0], p[1])], seen[fmt.Sprint(p[1], p[0])] = true, true
		}
		if f.Shape != Torus || len(pairs) != want {
			t.Fatalf("%d links, want %d", len(pairs), want)
		}
	})
}
