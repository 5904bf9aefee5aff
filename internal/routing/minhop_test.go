package routing

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// A walker follows tables as a packet would. It shares no code with the engine.
type walker struct {
	*topology.Fabric
	tables []Table
	peer   map[topology.Port]topology.Port
}

func newWalker(f *topology.Fabric, lids *LIDs) walker {
	w := walker{f, MinHop(f, lids), make(map[topology.Port]topology.Port)}
	for _, l := range f.Links {
		w.peer[l.A], w.peer[l.B] = l.B, l.A
	}
	return w
}

// walk returns the ports that a packet leaves by from a switch on, and the port where it ends.
func (w walker) walk(from topology.NodeID, lid wire.LID) (path []topology.Port, end topology.Port, arrived bool) {
	for end.Node = from; w.Nodes[end.Node].Kind == topology.Switch; {
		out := topology.Port{Node: end.Node, Num: w.tables[end.Node][lid]}
		if out.Num == 0 {
			return path, out, true
		}
		next, cabled := w.peer[out]
		if !cabled || len(path) > len(w.Nodes) {
			return path, end, false
		}
		path, end = append(path, out), next
	}
	return path, end, true
}

// distances relaxes links until nothing changes. Only switches that lead to the target have an entry.
func (w walker) distances(target topology.Port) map[topology.NodeID]int {
	dist := make(map[topology.NodeID]int)
	if target.Num == 0 {
		dist[target.Node] = 0
	} else if sw := w.peer[target].Node; w.Nodes[sw].Kind == topology.Switch {
		dist[sw] = 1
	}
	for changed := true; changed; {
		changed = false
		for near, far := range w.peer {
			d, reached := dist[far.Node]
			if old, known := dist[near.Node]; reached && w.Nodes[near.Node].Kind == topology.Switch && (!known || d+1 < old) {
				dist[near.Node], changed = d+1, true
			}
		}
	}
	return dist
}

// randomFabric has parallel links, loops, islands, and adapters between switches or back to back.
func randomFabric(t *rapid.T) *topology.Fabric {
	f := new(topology.Fabric)
	var free []topology.Port
	for i := range rapid.IntRange(1, 24).Draw(t, "nodes") {
		id := topology.NodeID(i)
		n := topology.Node{Name: fmt.Sprint("n", i), Kind: topology.Switch, GUID: topology.GUID(i+1) << 8, Ports: 5}
		if i == 0 || rapid.Bool().Draw(t, "adapter") {
			n.Kind, n.Ports = topology.Adapter, 2
			f.Hosts = append(f.Hosts, topology.Host{Name: n.Name, Adapters: []topology.NodeID{id}})
		}
		f.Nodes = append(f.Nodes, n)
		for num := range n.Ports {
			free = append(free, topology.Port{Node: id, Num: num + 1})
		}
	}
	take := func() topology.Port {
		i := rapid.IntRange(0, len(free)-1).Draw(t, "port")
		p := free[i]
		free = slices.Delete(free, i, i+1)
		return p
	}
	for spare := rapid.IntRange(1, len(free)).Draw(t, "spare"); len(free) > spare; {
		f.Links = append(f.Links, topology.Link{A: take(), B: take(), Speed: topology.NDR, Width: 4})
	}
	if err := f.Validate(); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestMinHopTakesShortestPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := randomFabric(t)
		lids, err := AssignLIDs(f)
		if err != nil {
			t.Fatal(err)
		}
		w := newWalker(f, lids)
		var switches []topology.NodeID
		var targets []topology.Port
		for i, n := range f.Nodes {
			id := topology.NodeID(i)
			if n.Kind == topology.Switch {
				switches, targets = append(switches, id), append(targets, topology.Port{Node: id})
				continue
			}
			if w.tables[id] != nil {
				t.Fatalf("adapter %s has a table", n.Name)
			}
			for num := range n.Ports {
				p := topology.Port{Node: id, Num: num + 1}
				if _, cabled := w.peer[p]; cabled {
					targets = append(targets, p)
				}
			}
		}
		for _, target := range targets {
			lid, dist := lids.Of(target), w.distances(target)
			for _, sw := range switches {
				want, connected := dist[sw]
				path, end, arrived := w.walk(sw, lid)
				if connected && (!arrived || end != target || len(path) != want) {
					t.Fatalf("from node %d to %v: went by %v to %v, want %d hops", sw, target, path, end, want)
				}
				if table := w.tables[sw]; table[0] != NoRoute || !connected && table[lid] != NoRoute {
					t.Fatalf("node %d has a route to nowhere", sw)
				}
			}
		}

		slices.Reverse(f.Links)
		if !reflect.DeepEqual(MinHop(f, lids), w.tables) {
			t.Fatal("the order of the links changes the tables")
		}
	})
}

func TestMinHopBalancesFatTrees(t *testing.T) {
	for _, spec := range []string{
		"small",
		"fattree:radix=16",
		"fattree:hosts=128",
		"fattree:radix=12,oversub=2",
		"fattree:tiers=3,radix=4",
		"fattree:tiers=3,radix=8",
		"fattree:tiers=3,radix=8,hosts=64",
		"fattree:tiers=3,radix=8,oversub=3",
	} {
		t.Run(spec, func(t *testing.T) {
			f, lids := load(t, spec)
			w := newWalker(f, lids)
			port := func(host int) topology.Port { return topology.Port{Node: f.Hosts[host].Adapters[0], Num: 1} }
			pairs := make(map[topology.Port]int)
			for shift := 1; shift < len(f.Hosts); shift++ {
				busy := make(map[topology.Port]bool)
				for from := range f.Hosts {
					to := port((from + shift) % len(f.Hosts))
					path, end, _ := w.walk(w.peer[port(from)].Node, lids.Of(to))
					if end != to {
						t.Fatalf("a packet for %s ends at %s", f.PortName(to), f.PortName(end))
					}
					for _, p := range path {
						if busy[p] && !strings.Contains(spec, "oversub") {
							t.Fatalf("shift %d puts two flows on %s", shift, f.PortName(p))
						}
						busy[p] = true
						pairs[p]++
					}
				}
			}

			// Both directions of all links between two tiers carry the same number of pairs.
			byTier := make(map[string]int)
			for _, l := range f.Links[len(f.Hosts):] {
				tier := strings.TrimRight(f.Nodes[l.B.Node].Name, "0123456789")
				if byTier[tier] == 0 {
					byTier[tier] = pairs[l.A]
				}
				if want := byTier[tier]; want == 0 || pairs[l.A] != want || pairs[l.B] != want {
					t.Fatalf("%s carries %d pairs up and %d down, and others %d", f.PortName(l.A), pairs[l.A], pairs[l.B], want)
				}
			}
		})
	}
}

func BenchmarkMinHop(b *testing.B) {
	for _, hosts := range []int{1024, 8192, 32768} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			f, lids := load(b, fmt.Sprint("fattree:hosts=", hosts))
			b.ReportAllocs()
			for b.Loop() {
				MinHop(f, lids)
			}
		})
	}
}
