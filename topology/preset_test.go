package topology

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// tierOf returns 0 for an adapter, 1 for a leaf, 2 for a spine and 3 for a core.
func tierOf(n Node) int {
	return map[string]int{"leaf": 1, "spine": 2, "core": 3}[strings.TrimRight(n.Name, "0123456789")]
}

func TestPresetSizes(t *testing.T) {
	for _, tt := range []struct {
		spec  string
		nodes [4]int // by tier
		links int
	}{
		{"", [4]int{8, 2, 1}, 16},
		{"direct", [4]int{2}, 1},
		{"fattree", [4]int{2048, 64, 32}, 4096},
		{"fattree:hosts=1", [4]int{1, 1}, 1},
		{"fattree:hosts=64", [4]int{64, 1}, 64},
		{"fattree:hosts=65", [4]int{65, 3, 2}, 65 + 3*32},
		{"fattree:hosts=128", [4]int{128, 4, 2}, 256},
		{"fattree:hosts=1024,radix=16", [4]int{1024, 128, 128, 64}, 3072},
		{"fattree:tiers=3,radix=8", [4]int{128, 32, 32, 16}, 384},
		{"fattree:hosts=33,radix=8", [4]int{33, 9, 12, 8}, 33 + 9*4 + 12*4},
		{"fattree:radix=8,oversub=3", [4]int{48, 8, 2}, 64},
		{"fattree:radix=10,oversub=1.5", [4]int{60, 10, 4}, 100},
		{"fattree:radix=10,oversub=3:2", [4]int{60, 10, 4}, 100},
		{"fattree:hosts=32768", [4]int{32768, 1024, 1024, 512}, 3 * 32768},
	} {
		f := mustLoad(t, tt.spec)
		var nodes [4]int
		for _, n := range f.Nodes {
			nodes[tierOf(n)]++
		}
		if nodes != tt.nodes || len(f.Links) != tt.links || len(f.Hosts) != tt.nodes[0] {
			t.Errorf("%q has nodes %v and %d links, want %v and %d", tt.spec, nodes, len(f.Links), tt.nodes, tt.links)
		}
	}
}

func TestFatTreeProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		radix := rapid.IntRange(2, 14).Draw(t, "radix")
		tiers := rapid.IntRange(1, 3).Draw(t, "tiers")
		over := ratio{up: rapid.IntRange(1, 3).Draw(t, "up")}
		over.down = rapid.IntRange(over.up, 8).Draw(t, "down")
		spec := fmt.Sprintf("fattree:radix=%d,tiers=%d,oversub=%d:%d", radix, tiers, over.down, over.up)
		full, err := Load(spec)
		if err != nil {
			t.Fatal(err)
		}
		hosts := rapid.IntRange(1, len(full.Hosts)).Draw(t, "hosts")
		f, err := Load(fmt.Sprintf("%s,hosts=%d", spec, hosts))
		if err != nil {
			t.Fatal(err)
		}
		if err := f.Validate(); err != nil || len(f.Hosts) != hosts {
			t.Fatalf("%d hosts, error %v", len(f.Hosts), err)
		}

		below, above := make([]int, len(f.Nodes)), make([][]NodeID, len(f.Nodes))
		for _, l := range f.Links {
			if tierOf(f.Nodes[l.B.Node]) != tierOf(f.Nodes[l.A.Node])+1 {
				t.Fatalf("%s -- %s does not climb one tier", f.PortName(l.A), f.PortName(l.B))
			}
			below[l.B.Node]++
			above[l.A.Node] = append(above[l.A.Node], l.B.Node)
		}
		for id, n := range f.Nodes {
			down, up := below[id], len(above[id])
			switch tier := tierOf(n); {
			case tier > 0 && int(n.Ports) != radix:
				t.Fatalf("%s has %d ports", n.Name, n.Ports)
			case tier == tiers:
			case tier == 0 && up != 1, tier == 1 && down*over.up > up*over.down, tier == 2 && down > up:
				t.Fatalf("%s has %d links down and %d up", n.Name, down, up)
			}
		}

		// Every host has the same number of ways up to every top switch. So the
		// tree is connected, and the counts above are its bisection.
		var climb func(id NodeID, ways []int)
		climb = func(id NodeID, ways []int) {
			ways[id]++
			for _, next := range above[id] {
				climb(next, ways)
			}
		}
		want := 0
		for _, h := range f.Hosts {
			ways := make([]int, len(f.Nodes))
			climb(h.Adapters[0], ways)
			for id, n := range f.Nodes {
				if tierOf(n) == tiers {
					if want = max(want, ways[id]); ways[id] == 0 || ways[id] != want {
						t.Fatalf("%s has %d ways to %s, and others have %d", h.Name, ways[id], n.Name, want)
					}
				}
			}
		}
	})
}

func FuzzPreset(f *testing.F) {
	for _, options := range []string{"", "hosts=33,radix=8", "tiers=3,radix=5,oversub=3:2", "speed=400G,latency=1us,switch-latency=0"} {
		f.Add(options)
	}
	f.Fuzz(func(t *testing.T, options string) {
		for _, name := range presetNames() {
			// Load validates what it builds, and only a mistake in the options may fail.
			if _, err := Load(name + ":" + options); err != nil && !strings.HasPrefix(err.Error(), "preset "+name+": ") {
				t.Fatal(err)
			}
		}
	})
}
