package check

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ibfab/ibfab/topology"
)

func TestRealFabrics(t *testing.T) {
	data := os.Getenv("IBFAB_TEST_DATA")
	if data == "" {
		t.Skip("IBFAB_TEST_DATA is not set")
	}
	for _, c := range []struct {
		file                            string
		switches, adapters, links, slow int
	}{
		{"avakas.ibnetdiscover-p", 25, 281, 569, 1},
		{"hdr-ufm-putty.ibnetdiscover", 400, 2328, 8723, 4},
		{"ndr-topograph.ibnetdiscover", 40, 582, 1114, 0},
	} {
		path := filepath.Join(data, "fabrics", c.file)
		r := run(t, Input{Fabric: load(t, path), Against: load(t, path)})
		slow := 0
		for _, f := range r.Findings {
			if f.Kind == SlowLink {
				slow += f.Count
			}
		}
		if r.Switches != c.switches || r.Adapters != c.adapters || r.Links != c.links || slow != c.slow {
			t.Errorf("%d switches, %d adapters, %d links and %d slow, want %+v", r.Switches, r.Adapters, r.Links, slow, c)
		}
		if r.Failed() || r.Against.Changes != 0 {
			t.Errorf("%s: failed %t, and %d changes from itself", c.file, r.Failed(), r.Against.Changes)
		}
	}
}

// A dump lists nodes in the order that they were found in.
func TestOrderOfNodesDoesNotMatter(t *testing.T) {
	const spec = "fattree:hosts=128,radix=8"
	f := load(t, spec)
	to := rand.New(rand.NewPCG(1, 2)).Perm(len(f.Nodes))
	for id, n := range slices.Clone(f.Nodes) {
		f.Nodes[to[id]] = n
	}
	for i := range f.Links {
		l := &f.Links[i]
		l.A.Node, l.B.Node = topology.NodeID(to[l.A.Node]), topology.NodeID(to[l.B.Node])
	}
	for _, h := range f.Hosts {
		h.Adapters[0] = topology.NodeID(to[h.Adapters[0]])
	}
	r := run(t, Input{Fabric: f, Against: load(t, spec)})
	wantItems(t, r, nil)
	if r.Shift.Max != 1 {
		t.Errorf("shifts give %+v", r.Shift)
	}
}
