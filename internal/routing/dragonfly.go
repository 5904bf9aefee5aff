package routing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// A dragonfly routes minimally: at most a local link, a global one and another
// local one. A packet that comes off a global link goes on in lane 1, where it
// waits only for end ports, so nothing waits in a circle.
type dragonfly struct {
	global [][]bool // by NodeID, then by port
}

func planDragonfly(f *topology.Fabric, g *graph) (*plan, error) {
	if f.Shape != topology.Dragonfly {
		return nil, errors.New("it is not a dragonfly preset, so its switches have no groups")
	}
	group := make([]int, len(g.nodes))
	for v, id := range g.nodes {
		if len(f.Nodes[id].Place) == 0 {
			return nil, fmt.Errorf("switch %q is in no group", f.Nodes[id].Name)
		}
		group[v] = f.Nodes[id].Place[0]
	}
	d := dragonfly{global: make([][]bool, len(f.Nodes))}
	for v, id := range g.nodes {
		d.global[id] = make([]bool, int(f.Nodes[id].Ports)+1)
		for _, e := range g.edgesOf(vertex(v)) {
			d.global[id][e.port] = group[e.to] != group[v]
		}
	}

	// A gateway has a global link to the root, or to a neighbour of the root in its group.
	gateway, gatewaysOf := make([]bool, len(group)), vertex(unreached)
	mark := func(v vertex) {
		for _, e := range g.edgesOf(v) {
			gateway[e.to] = true
		}
	}
	minimal := func(from, to, root vertex) bool {
		switch {
		case group[from] == group[root]:
			return to == root
		case group[to] != group[from]:
			return group[to] == group[root]
		case gatewaysOf != root:
			clear(gateway)
			gatewaysOf = root
			mark(root)
			for _, e := range g.edgesOf(root) {
				if group[e.to] == group[root] {
					mark(e.to)
				}
			}
		}
		return gateway[to] && !gateway[from]
	}

	s, free := newSearch(g, minimal), newSearch(g, nil)
	for _, root := range g.vertices() {
		if s.run(root); len(s.order) == len(group) {
			continue
		}
		free.run(root)
		for _, v := range free.order {
			if s.hops[v] == unreached {
				return nil, fmt.Errorf("no minimal path is left from %q to %q", f.Nodes[g.nodes[v]].Name, f.Nodes[g.nodes[root]].Name)
			}
		}
	}
	groups := slices.Compact(slices.Sorted(slices.Values(group)))
	why := fmt.Sprintf("the fabric is a dragonfly of %d groups", len(groups))
	return &plan{graph: g, why: why, rule: minimal, lanes: d, relieve: true}, nil
}

func (dragonfly) Count() int { return 2 }

func (dragonfly) SL(_, _ topology.NodeID) wire.SL { return 0 }

func (d dragonfly) VL(sw topology.NodeID, in, _ topology.PortNum, _ wire.SL) wire.VL {
	if global := d.global[sw]; int(in) < len(global) && global[in] {
		return 1
	}
	return 0
}
