package routing

import (
	"errors"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// Reroute returns the routes of after, which is before less some links. It keeps
// the LIDs, and every entry that still begins a shortest allowed path and does
// not overload a link. The old routes may be a real cluster's, from any engine.
// If their engine no longer fits, the result names the one that took over.
func Reroute(old *Routes, before, after *topology.Fabric) (*Routes, error) {
	samePorts := func(a, b topology.Node) bool { return a.Kind == b.Kind && a.Ports == b.Ports }
	if !slices.EqualFunc(before.Nodes, after.Nodes, samePorts) || len(old.LIDs.first) != len(after.Nodes)+1 {
		return nil, errors.New("the routes and the two fabrics do not have the same nodes; route the new fabric afresh")
	}
	was, g := newGraph(before, old.LIDs), newGraph(after, old.LIDs)
	p := replan(old, was, before, nil)
	measure := newRouter(p, old.LIDs, old.Tables)
	measure.fill(hostPorts, nil)
	measure.fill(servicePorts, nil)

	next := replan(old, g, after, p)
	if next.engine == p.engine {
		next.before = p.levels(measure.load)
	}
	return next.routes(old.LIDs, old.Tables), nil
}

// replan makes the plan that allows most of the old routes. Previous is that for the fabric before the fault, if known.
func replan(old *Routes, g *graph, f *topology.Fabric, previous *plan) *plan {
	var p *plan
	engine := old.Engine
	switch {
	case engine == Shortest:
		p = &plan{graph: g, relieve: true}
	case previous != nil && previous.tier != nil:
		// A leaf that has lost its hosts is still a leaf.
		p, engine = planTiers(g, previous.tier), FatTree
	case previous != nil && previous.order != nil:
		p, engine = planOrder(g, mendOrder(g, previous.order)), UpDown
	case engine == UpDown && len(old.order) == len(g.nodes):
		p = planOrder(g, mendOrder(g, old.order))
	case engine == FatTree:
		p = planTiers(g, findTiers(g))
	default:
		return choose(f, g)
	}
	if p.engine = engine; engine == old.Engine {
		p.why = old.Why
	} else if previous != nil {
		p.why = previous.why
	}
	return p
}

// kept returns the edge of v's old entry if it is among v's choices, or else noEdge.
func (r *router) kept(v vertex, lid int) int32 {
	e := r.edgeAt[v][r.old[v][lid]]
	if e == noEdge {
		return noEdge
	}
	if _, found := slices.BinarySearch(r.choices(v), e); !found {
		return noEdge
	}
	return e
}

// keepIntact restores the old entries for a LID of the root wherever the old
// path still arrives. Management packets need no credits, so any path will do.
func (r *router) keepIntact(lid int) {
	const unknown, lost, intact = 0, 1, 2
	state := make([]uint8, len(r.nodes))
	state[r.root] = intact
	var path []vertex
	for _, v := range r.order {
		// Marking a path as lost on the way also ends one that runs in a circle.
		for path = path[:0]; state[v] == unknown; {
			state[v], path = lost, append(path, v)
			if e := r.edgeAt[v][r.old[v][lid]]; e != noEdge {
				v = r.edges[e].to
			}
		}
		if state[v] == intact {
			for _, u := range path {
				state[u], r.tables[u][lid] = intact, r.old[u][lid]
			}
		}
	}
}
