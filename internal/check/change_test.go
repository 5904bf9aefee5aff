package check

import (
	"slices"
	"testing"

	"github.com/ibfab/ibfab/topology"
)

func TestWithout(t *testing.T) {
	for _, c := range []struct {
		spec, without   string
		stale, rerouted int64
		leaves          int
		worst           Leaf
	}{
		{tree, "leaf0:5", 2 * 28, 0, 1, Leaf{"leaf0", 1600, 1200}},
		{tree, "spine0", 32 * 28 / 4, 0, 8, Leaf{"leaf0", 1600, 1200}},
		{tree, "host0", 2 * 31, 2 * 31, 0, Leaf{}},
		{tree, "leaf1", 32*31 - 28*27, 32*31 - 28*27, 1, Leaf{"leaf1", 1600, 0}},
		{"small", "spine0", 32, 32, 2, Leaf{"leaf0", 1600, 0}},
		{"fattree:hosts=16,radix=4", "core0", 16 * 12 / 4, 0, 8, Leaf{"leaf0", 800, 600}},
	} {
		r := run(t, Input{Fabric: load(t, c.spec), Without: []string{c.without}})
		w := r.Without
		if w.Before.BrokenPairs != 0 || w.Stale.BrokenPairs != c.stale || w.Rerouted.BrokenPairs != c.rerouted {
			t.Errorf("%s: broken pairs are %+v, want 0, %d and %d", c.without, w, c.stale, c.rerouted)
		}
		if r.UnreachablePairs != c.rerouted || r.Failed() != (c.rerouted > 0) || c.rerouted == 0 && w.EntriesChanged == 0 {
			t.Errorf("%s: %d unreachable, failed %t, %d entries changed", c.without, r.UnreachablePairs, r.Failed(), w.EntriesChanged)
		}
		if len(w.Leaves) != c.leaves || c.leaves > 0 && w.Leaves[0] != c.worst {
			t.Errorf("%s: leaves are %v, want %d from %v", c.without, w.Leaves, c.leaves, c.worst)
		}
	}

	f := load(t, tree)
	if _, err := Run(Input{Fabric: f, Routes: route(t, f, ""), Without: []string{"leaf99"}}); err == nil {
		t.Error("an unknown switch can fail")
	}
}

func TestFailureThatMakesPlanesIsAnError(t *testing.T) {
	if r := run(t, Input{Fabric: load(t, rails+railSpines), Without: []string{"spine[0-1]"}}); !r.Failed() || r.SplitPairs != 32 {
		t.Errorf("failed %t with %d pairs split", r.Failed(), r.SplitPairs)
	}
}

var changeKinds = []Kind{NodeGone, NodeNew, NodeRenamed, NodeReplaced, LinkGone, LinkNew, LinkMoved, LinkSlower, LinkFaster}

func TestAgainst(t *testing.T) {
	dump := func() *topology.Fabric {
		f := load(t, "base: small\nswitches: [{name: \"leaf[0-1]\", ports: 10}]\n")
		for i := range f.Nodes {
			f.Nodes[i].GUID = 0
		}
		for i, name := range []string{"host0", "host1", "host2", "host3", "host4", "host5", "host6", "host7", "leaf0", "leaf1", "spine0"} {
			f.Nodes[find(t, f, name).Node].GUID = topology.GUID(i+1) << 4
		}
		return f
	}
	node := func(f *topology.Fabric, name string) *topology.Node { return &f.Nodes[find(t, f, name).Node] }
	for _, c := range []struct {
		name   string
		change func(f *topology.Fabric)
		want   []string
	}{
		{"nothing", func(f *topology.Fabric) { slices.Reverse(f.Links) }, nil},
		{"link gone", func(f *topology.Fabric) { unplug(t, f, "leaf0:5") }, []string{"warning link-gone: leaf0:5 -- spine0:1"}},
		{"link new", func(f *topology.Fabric) {
			f.Links = append(f.Links, topology.Link{A: find(t, f, "leaf0:9"), B: find(t, f, "leaf1:9"), Speed: topology.NDR, Width: 4})
		}, []string{"info link-new: leaf0:9 -- leaf1:9 at 4x NDR"}},
		{"slower", func(f *topology.Fabric) { l, _ := cable(t, f, "host1"); l.Width = 1 },
			[]string{"warning link-slower: host1:1 -- leaf0:2 runs at 1x NDR, and ran at 4x NDR"}},
		{"hosts swapped", func(f *topology.Fabric) { swap(t, f, "host0", "host7") }, []string{
			"info link-moved: host0:1 goes to leaf1:4, and went to leaf0:1", "info link-moved: host7:1 goes to leaf0:1, and went to leaf1:4"}},
		{"uplink moved", func(f *topology.Fabric) { _, far := cable(t, f, "spine0:1"); far.Num = 10 },
			[]string{"info link-moved: spine0:1 goes to leaf0:10, and went to leaf0:5"}},
		{"renamed", func(f *topology.Fabric) { node(f, "leaf1").Name = "rack1" }, []string{"info node-renamed: leaf1 is now rack1"}},
		{"replaced", func(f *topology.Fabric) { node(f, "host2").GUID, node(f, "spine0").GUID = 0x1000, 0x2000 }, []string{
			"info node-replaced: host2 (0x0000000000001000) takes the place of host2 (0x0000000000000030)",
			"info node-replaced: spine0 (0x0000000000002000) takes the place of spine0 (0x00000000000000b0)"}},
		{"one gone and one new", func(f *topology.Fabric) {
			_, far := cable(t, f, "host2")
			far.Num = 9
			n := node(f, "host2")
			n.Name, n.GUID = "login", 0x1000
		}, []string{"warning node-gone: host2 (0x0000000000000030), on leaf0:3", "info node-new: login (0x0000000000001000), on leaf0:9"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := dump()
			c.change(f)
			r := run(t, Input{Fabric: f, Against: dump()})
			wantItems(t, r, c.want, changeKinds...)
			if r.Against.Changes != len(c.want) {
				t.Errorf("%d changes", r.Against.Changes)
			}
		})
	}
}

func TestAgainstGoesByNameWithoutGUIDs(t *testing.T) {
	old := load(t, "hosts: [a, b, c]\nswitches: [s]\nlinks: [a -- s:1, b -- s:2, c -- s:3]\n")
	now := load(t, "hosts: [c, b]\nswitches: [s]\nlinks: [b -- s:2, c -- s:3]\n")
	wantItems(t, run(t, Input{Fabric: now, Against: old}), []string{"warning node-gone: a, on s:1"})
}
