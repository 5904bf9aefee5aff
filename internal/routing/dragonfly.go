package routing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// A dragonfly routes minimally: at most a local link, a global one and another
// local one. A switch that has lost all such paths makes a detour to one that has
// not, in its own group or in a third. Every path takes its buffers in this order,
// so that nothing waits in a circle:
//
//	local 0, global 1 (into a third group), local 2 (on a detour), global 0, local 1
//
// A switch can tell from a packet's ports where it is in that order, except for
// whether it is in the third group. So each group has a colour, and the SL of a
// path is the colour of its third group, or 0.
type dragonfly struct {
	*graph
	vertexOf []vertex     // by NodeID
	group    []int        // by vertex, numbered from 0
	scope    [][]portKind // by NodeID, then by port
	detours  [][]vertex   // by root, then by vertex: the next switch, or noVertex; nil if there is none
	lanes    int
}

type portKind uint8

const (
	endPort portKind = iota
	localPort
	globalPort
)

func planDragonfly(f *topology.Fabric, g *graph) (*plan, error) {
	if f.Shape != topology.Dragonfly {
		return nil, errors.New("it is not a dragonfly preset, so its switches have no groups")
	}
	d := &dragonfly{
		graph: g, vertexOf: make([]vertex, len(f.Nodes)), scope: make([][]portKind, len(f.Nodes)),
		detours: make([][]vertex, len(g.nodes)), lanes: 2,
	}
	numbers := make(map[int]int)
	for v, id := range g.nodes {
		place := f.Nodes[id].Place
		if len(place) == 0 {
			return nil, fmt.Errorf("switch %q is in no group", f.Nodes[id].Name)
		}
		if _, known := numbers[place[0]]; !known {
			numbers[place[0]] = len(numbers)
		}
		d.vertexOf[id], d.group = vertex(v), append(d.group, numbers[place[0]])
	}
	for v, id := range g.nodes {
		d.scope[id] = make([]portKind, int(f.Nodes[id].Ports)+1)
		for _, e := range g.edgesOf(vertex(v)) {
			if d.scope[id][e.port] = localPort; d.group[e.to] != d.group[v] {
				d.scope[id][e.port] = globalPort
			}
		}
	}

	minimal := d.minimal()
	s, free := newSearch(g, minimal), newSearch(g, nil)
	for _, root := range g.vertices() {
		if s.run(root); len(s.order) == len(g.nodes) {
			continue
		}
		d.detours[root] = d.findDetours(s)
		free.run(root)
		for _, v := range free.order {
			if s.hops[v] != unreached {
				continue
			}
			if d.lanes = 3; d.detours[root][v] == noVertex {
				return nil, fmt.Errorf("no minimal path or short detour is left from %q to %q",
					f.Nodes[g.nodes[v]].Name, f.Nodes[g.nodes[root]].Name)
			}
		}
	}
	allows := func(from, to, root vertex) bool {
		if next := d.detours[root]; next != nil && (next[from] != noVertex || next[to] != noVertex) {
			return next[from] == to
		}
		return minimal(from, to, root)
	}
	why := fmt.Sprintf("the fabric is a dragonfly of %d groups", len(numbers))
	return &plan{graph: g, why: why, rule: allows, lanes: d, relieve: true}, nil
}

func (d *dragonfly) minimal() rule {
	// A gateway has a global link to the root, or to a neighbour of the root in its group.
	group, gateway, gatewaysOf := d.group, make([]bool, len(d.group)), noVertex
	mark := func(v vertex) {
		for _, e := range d.edgesOf(v) {
			gateway[e.to] = true
		}
	}
	return func(from, to, root vertex) bool {
		switch {
		case group[from] == group[root]:
			return to == root
		case group[to] != group[from]:
			return group[to] == group[root]
		case gatewaysOf != root:
			clear(gateway)
			gatewaysOf = root
			mark(root)
			for _, e := range d.edgesOf(root) {
				if group[e.to] == group[root] {
					mark(e.to)
				}
			}
		}
		return gateway[to] && !gateway[from]
	}
}

// findDetours picks the next switch for those that a search for minimal paths did not reach.
func (d *dragonfly) findDetours(s *search) []vertex {
	next := slices.Repeat([]vertex{noVertex}, len(d.nodes))
	local := func(v, u vertex) bool { return d.group[v] == d.group[u] }
	var fitting []vertex
	for _, fits := range []func(v, u vertex) bool{
		func(v, u vertex) bool { return local(v, u) && s.hops[u] != unreached },
		func(v, u vertex) bool {
			return s.hops[u] != unreached && d.colour(u) != d.colour(v) && d.colour(u) != d.colour(s.root)
		},
		func(v, u vertex) bool { return local(v, u) && next[u] != noVertex && !local(u, next[u]) },
	} {
		for _, v := range d.vertices() {
			if s.hops[v] != unreached || next[v] != noVertex {
				continue
			}
			fitting = fitting[:0]
			for _, e := range d.edgesOf(v) {
				if fits(v, e.to) {
					fitting = append(fitting, e.to)
				}
			}
			if len(fitting) > 0 {
				next[v] = fitting[(int(v)+int(s.root))%len(fitting)]
			}
		}
	}
	return next
}

func (d *dragonfly) colour(v vertex) wire.SL { return wire.SL(1 + d.group[v]%int(wire.MaxSL)) }

func (d *dragonfly) Count() int { return d.lanes }

func (d *dragonfly) SL(from, to topology.NodeID) wire.SL {
	if d.scope[from] == nil || d.scope[to] == nil {
		return 0
	}
	v, next := d.vertexOf[from], d.detours[d.vertexOf[to]]
	for ; next != nil && next[v] != noVertex; v = next[v] {
		if d.group[next[v]] != d.group[v] {
			return d.colour(next[v])
		}
	}
	return 0
}

func (d *dragonfly) VL(sw topology.NodeID, in, out topology.PortNum, sl wire.SL) wire.VL {
	scope := d.scope[sw]
	if int(max(in, out)) >= len(scope) {
		return 0
	}
	third := sl == d.colour(d.vertexOf[sw])
	switch {
	case scope[out] == globalPort && sl != 0 && !third:
		return 1
	case scope[out] != localPort:
		return 0
	case d.lanes > 2 && (third || scope[in] == localPort):
		return 2
	case scope[in] == globalPort:
		return 1
	}
	return 0
}
