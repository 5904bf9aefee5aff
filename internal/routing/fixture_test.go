package routing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/topology"
)

func load(t rapid.TB, spec string) *topology.Fabric {
	t.Helper()
	f, err := topology.Load(spec)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func route(t rapid.TB, f *topology.Fabric, o Options) *checker {
	t.Helper()
	r, err := Route(f, o)
	if err != nil {
		t.Fatal(err)
	}
	return newChecker(f, r)
}

func reroute(t rapid.TB, old *checker, after *topology.Fabric) *checker {
	t.Helper()
	r, err := Reroute(old.routes, old.Fabric, after)
	if err != nil {
		t.Fatal(err)
	}
	return newChecker(after, r)
}

func wantSound(t rapid.TB, c *checker) {
	t.Helper()
	if err := c.reachability(false); err != nil {
		t.Fatalf("%s: %v", c.routes.Engine, err)
	}
	if c.hasCreditLoop() {
		t.Fatalf("%s makes a credit loop", c.routes.Engine)
	}
}

func node(t testing.TB, f *topology.Fabric, name string) topology.NodeID {
	t.Helper()
	id := slices.IndexFunc(f.Nodes, func(n topology.Node) bool { return n.Name == name })
	if id < 0 {
		t.Fatalf("there is no %s", name)
	}
	return topology.NodeID(id)
}

func trunk(f *topology.Fabric, l topology.Link) bool {
	return f.Nodes[l.A.Node].Kind == topology.Switch && f.Nodes[l.B.Node].Kind == topology.Switch
}

func without(f *topology.Fabric, lost func(topology.Link) bool) *topology.Fabric {
	after := *f
	after.Links = slices.DeleteFunc(slices.Clone(f.Links), lost)
	return &after
}

// withoutTrunks loses a share of the links between switches.
func withoutTrunks(f *topology.Fabric, share float64) *topology.Fabric {
	random := rand.New(rand.NewPCG(1, 2))
	return without(f, func(l topology.Link) bool { return trunk(f, l) && random.Float64() < share })
}

// withoutFirstTrunk loses the first link between switches.
func withoutFirstTrunk(f *topology.Fabric) *topology.Fabric {
	first := f.Links[slices.IndexFunc(f.Links, func(l topology.Link) bool { return trunk(f, l) })]
	return without(f, func(l topology.Link) bool { return l == first })
}

// attach cables a new end node to a new port of a switch.
func attach(f *topology.Fabric, sw topology.NodeID, kind topology.Kind) {
	id := topology.NodeID(len(f.Nodes))
	f.Nodes[sw].Ports++
	f.Nodes = append(f.Nodes, topology.Node{Name: fmt.Sprint("extra", id), Kind: kind, GUID: topology.GUID(id) << 8, Ports: 1})
	f.Links = append(f.Links, topology.Link{
		A: topology.Port{Node: id, Num: 1}, B: topology.Port{Node: sw, Num: f.Nodes[sw].Ports}, Speed: topology.NDR, Width: 4,
	})
	if kind == topology.Adapter {
		f.Hosts = append(f.Hosts, topology.Host{Name: f.Nodes[id].Name, Adapters: []topology.NodeID{id}})
	}
}

func switchesOf(f *topology.Fabric) (ids []topology.NodeID) {
	for id, n := range f.Nodes {
		if n.Kind == topology.Switch {
			ids = append(ids, topology.NodeID(id))
		}
	}
	return ids
}

// randomGraph has parallel links, loop cables, islands, mixed speeds, and end nodes between switches or back to back.
func randomGraph(t *rapid.T) *topology.Fabric {
	f := new(topology.Fabric)
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	var free []topology.Port
	for i := range 1 + random.IntN(50) {
		id := topology.NodeID(i)
		n := topology.Node{Name: fmt.Sprint("n", i), Kind: topology.Switch, GUID: topology.GUID(i+1) << 8, Ports: 5}
		if kind := random.IntN(8); i == 0 || kind < 3 {
			n.Kind, n.Ports = topology.Adapter, 2
			f.Hosts = append(f.Hosts, topology.Host{Name: n.Name, Adapters: []topology.NodeID{id}})
		} else if kind == 3 {
			n.Kind, n.Ports = topology.Router, 2
		}
		f.Nodes = append(f.Nodes, n)
		for num := range n.Ports {
			free = append(free, topology.Port{Node: id, Num: num + 1})
		}
	}
	random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
	for free = free[random.IntN(len(free)/2):]; len(free) > 1; free = free[2:] {
		f.Links = append(f.Links, topology.Link{A: free[0], B: free[1], Speed: topology.HDR + topology.Speed(random.IntN(2)), Width: 4})
	}
	return f
}

// randomFabric is a random graph, or a preset with end nodes added anywhere.
func randomFabric(t *rapid.T) *topology.Fabric {
	draw := func(from, to int) int { return rapid.IntRange(from, to).Draw(t, "size") }
	var spec string
	switch draw(0, 5) {
	case 0:
		spec = fmt.Sprintf("fattree:tiers=2,radix=8,hosts=%d,oversub=%d", draw(5, 32), draw(1, 2))
	case 1:
		spec = fmt.Sprintf("fattree:tiers=3,radix=6,hosts=%d", draw(10, 54))
	case 2:
		spec = fmt.Sprintf("torus:dims=%dx%d", draw(2, 7), draw(2, 5)) + []string{"", "x2"}[draw(0, 1)]
	case 3:
		groups, switches := draw(2, 9), draw(1, 4)
		spec = fmt.Sprintf("dragonfly:groups=%d,switches=%d,hosts=%d", groups, switches, groups*switches)
	default:
		return randomGraph(t)
	}
	f := load(t, spec)
	for range draw(0, 6) {
		kinds := []topology.Kind{topology.Adapter, topology.Aggregator}
		attach(f, rapid.SampledFrom(switchesOf(f)).Draw(t, "switch"), rapid.SampledFrom(kinds).Draw(t, "kind"))
	}
	return f
}

// damage loses up to a tenth of the links.
func damage(t *rapid.T, f *topology.Fabric) *topology.Fabric {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	after := without(f, func(topology.Link) bool { return false })
	for range random.IntN(len(f.Links)/10 + 1) {
		i := random.IntN(len(after.Links))
		after.Links = slices.Delete(after.Links, i, i+1)
	}
	return after
}
