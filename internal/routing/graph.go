package routing

import (
	"cmp"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// A vertex numbers the switches densely, so that arrays by switch stay in cache.
// Each has a LID, so there are fewer than 65,535.
type vertex uint16

const noVertex vertex = 1<<16 - 1

// An edge is one direction of a link between two switches.
type edge struct {
	to         vertex
	port, back topology.PortNum // at this end, and at the other
	// A path takes no edge that is not down after one that is. Unless the
	// graph is oriented, every edge is down, and so every path is allowed.
	down, backDown bool
	cost           uint16 // the load that one route puts on it: more on a slow link
}

// unitCost is the cost of the fastest links. It leaves room for ratios such as FDR to QDR.
const unitCost = 16

// An endpoint is an end port, as the switch that it is cabled to sees it.
type endpoint struct {
	block
	port topology.PortNum
	seq  int // its place in host order
}

// A class keeps the ports of hosts apart from those of routers and aggregators.
// Those carry little, so they are routed last and do not move the hosts' routes.
type class int

const (
	hostPorts class = iota
	servicePorts
	classes
)

// A graph holds the switches of a fabric. End nodes are not vertices, so no path can cross one.
type graph struct {
	nodes     []topology.NodeID     // by vertex
	own       []block               // by vertex: the switch's LIDs
	endpoints [][classes][]endpoint // by vertex, in host order
	edges     []edge                // by vertex
	first     []int32               // by vertex: where its edges begin
}

func newGraph(f *topology.Fabric, lids *LIDs) *graph {
	g := &graph{first: []int32{0}}
	vertexOf, seq := make([]vertex, len(f.Nodes)), make([]int, len(f.Nodes))
	for id, n := range f.Nodes {
		if n.Kind == topology.Switch {
			vertexOf[id] = vertex(len(g.nodes))
			g.nodes = append(g.nodes, topology.NodeID(id))
			g.own = append(g.own, lids.blocks[lids.first[id]])
		}
	}
	adapters := 0
	for _, h := range f.Hosts {
		for _, id := range h.Adapters {
			seq[id] = adapters
			adapters++
		}
	}
	fastest := topology.Rate(1)
	for _, l := range f.Links {
		if f.Nodes[l.A.Node].Kind == topology.Switch && f.Nodes[l.B.Node].Kind == topology.Switch {
			fastest = max(fastest, l.DataRate())
		}
	}

	g.endpoints = make([][classes][]endpoint, len(g.nodes))
	edges := make([][]edge, len(g.nodes))
	add := func(near, far topology.Port, cost uint16) {
		if f.Nodes[near.Node].Kind != topology.Switch || near.Node == far.Node {
			return
		}
		v, kind := vertexOf[near.Node], f.Nodes[far.Node].Kind
		if kind == topology.Switch {
			edges[v] = append(edges[v], edge{vertexOf[far.Node], near.Num, far.Num, true, true, cost})
			return
		}
		c := servicePorts
		if kind == topology.Adapter {
			c = hostPorts
		}
		if b := lids.blocks[lids.index(far)]; b.base != 0 {
			g.endpoints[v][c] = append(g.endpoints[v][c], endpoint{b, near.Num, seq[far.Node]})
		}
	}
	for _, l := range f.Links {
		cost := uint16(min(unitCost*fastest/max(l.DataRate(), 1), 1<<16-1))
		add(l.A, l.B, cost)
		add(l.B, l.A, cost)
	}
	// Sorting makes the routes depend on the cabling, and not on the order that it was written in.
	for v := range g.nodes {
		for _, ends := range g.endpoints[v] {
			slices.SortFunc(ends, func(a, b endpoint) int { return cmp.Or(a.seq-b.seq, cmp.Compare(a.port, b.port)) })
		}
		slices.SortFunc(edges[v], func(a, b edge) int { return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.port, b.port)) })
		g.edges = append(g.edges, edges[v]...)
		g.first = append(g.first, int32(len(g.edges)))
	}
	return g
}

func (g *graph) edgesOf(v vertex) []edge { return g.edges[g.first[v]:g.first[v+1]] }

func (g *graph) hosts(v vertex) int { return len(g.endpoints[v][hostPorts]) }

func (g *graph) vertices() []vertex {
	all := make([]vertex, len(g.nodes))
	for v := range all {
		all[v] = vertex(v)
	}
	return all
}

// inHostOrder returns the switches with hosts, by their first host, and then the others.
func (g *graph) inHostOrder() []vertex {
	key := func(v vertex) int {
		if g.hosts(v) == 0 {
			return 1 << 30
		}
		return g.endpoints[v][hostPorts][0].seq
	}
	all := g.vertices()
	slices.SortStableFunc(all, func(a, b vertex) int { return key(a) - key(b) })
	return all
}

// orient makes the edges that lead to a later switch of order the down ones.
// A cycle must turn from down to up at its last switch, so no cycle of allowed
// turns exists. If all but the first switch of a component have an earlier
// neighbour, all its pairs are still joined.
func (g *graph) orient(order []vertex) {
	rank := ranks(order)
	for _, v := range order {
		edges := g.edgesOf(v)
		for i := range edges {
			edges[i].down = rank[edges[i].to] > rank[v]
			edges[i].backDown = !edges[i].down
		}
	}
}

func ranks(order []vertex) []int32 {
	rank := make([]int32, len(order))
	for i, v := range order {
		rank[v] = int32(i)
	}
	return rank
}
