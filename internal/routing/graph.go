package routing

import (
	"cmp"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// A vertex numbers the switches densely, so that arrays by switch stay in cache.
type vertex int32

// An edge is one direction of a link between two switches.
type edge struct {
	to   vertex
	port topology.PortNum
}

// An endpoint is an adapter port, as the switch that it is cabled to sees it.
type endpoint struct {
	lid  wire.LID
	port topology.PortNum
}

// A graph holds the switches of a fabric. Adapters are not vertices, so no path can cross one.
type graph struct {
	nodes     []topology.NodeID // by vertex
	endpoints [][]endpoint      // by vertex, in port order
	edges     []edge            // by vertex, then in port order
	first     []int32           // by vertex: where its edges begin
}

func newGraph(f *topology.Fabric, lids *LIDs) *graph {
	g := &graph{first: []int32{0}}
	vertexOf := make([]vertex, len(f.Nodes))
	for id, n := range f.Nodes {
		if n.Kind == topology.Switch {
			vertexOf[id] = vertex(len(g.nodes))
			g.nodes = append(g.nodes, topology.NodeID(id))
		}
	}
	g.endpoints = make([][]endpoint, len(g.nodes))
	edges := make([][]edge, len(g.nodes))
	add := func(near, far topology.Port) {
		if f.Nodes[near.Node].Kind != topology.Switch {
			return
		}
		if v := vertexOf[near.Node]; f.Nodes[far.Node].Kind == topology.Switch {
			edges[v] = append(edges[v], edge{vertexOf[far.Node], near.Num})
		} else {
			g.endpoints[v] = append(g.endpoints[v], endpoint{lids.Of(far), near.Num})
		}
	}
	for _, l := range f.Links {
		add(l.A, l.B)
		add(l.B, l.A)
	}
	// Sorting makes the routes depend on the cabling, and not on the order that it was written in.
	for v := range g.nodes {
		slices.SortFunc(g.endpoints[v], func(a, b endpoint) int { return cmp.Compare(a.port, b.port) })
		slices.SortFunc(edges[v], func(a, b edge) int { return cmp.Compare(a.port, b.port) })
		g.edges = append(g.edges, edges[v]...)
		g.first = append(g.first, int32(len(g.edges)))
	}
	return g
}

func (g *graph) edgesOf(v vertex) []edge { return g.edges[g.first[v]:g.first[v+1]] }

// A search is a breadth-first search whose arrays serve one root after another.
type search struct {
	hops  []int32  // by vertex: the distance to the root, or unreached
	order []vertex // those reached, nearest first
}

const unreached = -1

func (s *search) run(g *graph, root vertex) {
	hops := s.hops
	for v := range hops {
		hops[v] = unreached
	}
	hops[root] = 0
	order := s.order[:0]
	order = append(order, root)
	// Stopping once all are found skips the farthest switches, which in a tree are most of them.
	for i := 0; i < len(order) && len(order) < len(hops); i++ {
		v := order[i]
		for _, e := range g.edgesOf(v) {
			if hops[e.to] == unreached {
				hops[e.to] = hops[v] + 1
				order = append(order, e.to)
			}
		}
	}
	s.order = order
}
