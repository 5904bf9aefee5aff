package routing

import (
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Table is a switch's linear forwarding table: the port to leave by, indexed
// by destination LID. Port 0 is the switch itself.
type Table []topology.PortNum

// NoRoute is the entry of a LID that the switch cannot reach.
const NoRoute topology.PortNum = 255

// MinHop routes every LID by a shortest path. The result is indexed by NodeID
// and is nil for adapters; every table ends at the highest LID in use.
//
// Among ports that are equally near, a destination takes the one that carries
// the fewest pairs of adapter ports so far. Counting table entries instead
// would count routes that no packet takes, and on three tiers that leaves most
// cores idle.
//
// Shortest paths can form credit loops where the switches form rings.
func MinHop(f *topology.Fabric, lids *LIDs) []Table {
	g := newGraph(f, lids)
	r := minHop{
		graph:  g,
		tables: make([]Table, len(f.Nodes)),
		search: search{hops: make([]int32, len(g.nodes))},
		pairs:  make([]int64, len(g.edges)),
	}
	empty := slices.Repeat(Table{NoRoute}, int(lids.last)+1)
	for _, id := range g.nodes {
		r.tables[id] = slices.Clone(empty)
	}
	for v, id := range g.nodes {
		r.routeTo(vertex(v), lids.Of(topology.Port{Node: id}))
	}
	return r.tables
}

type minHop struct {
	*graph
	search
	tables []Table
	pairs  []int64 // by edge: how many pairs of endpoints are routed over it

	// Scratch space for one root.
	senders []int32 // by vertex, then by endpoint of the root: how many others reach it through here
	nearer  []int32 // the edges of one switch that lead towards the root
}

// routeTo fills in every switch's entries for root and for the endpoints cabled to it.
func (r *minHop) routeTo(root vertex, rootLID wire.LID) {
	targets := r.endpoints[root]
	table := r.tables[r.nodes[root]]
	table[rootLID] = 0
	for _, t := range targets {
		table[t.lid] = t.port
	}

	r.run(r.graph, root)
	size := len(r.nodes) * len(targets)
	r.senders = slices.Grow(r.senders[:0], size)[:size]
	clear(r.senders)
	// Farthest first, so that a switch knows all that flows into it before it chooses.
	for _, v := range slices.Backward(r.order[1:]) {
		r.findNearer(v)
		r.tables[r.nodes[v]][rootLID] = r.anyNearer(rootLID)
		if len(targets) > 0 {
			r.spread(v, targets)
		}
	}
}

func (r *minHop) findNearer(v vertex) {
	hops, first, nearer := r.hops, r.first[v], r.nearer[:0]
	want := hops[v] - 1
	for i, e := range r.edgesOf(v) {
		if hops[e.to] == want {
			nearer = append(nearer, first+int32(i))
		}
	}
	r.nearer = nearer
}

// anyNearer chooses for an entry that only management packets use, and that so counts for no load.
func (r *minHop) anyNearer(lid wire.LID) topology.PortNum {
	return r.edges[r.nearer[uint32(lid)%uint32(len(r.nearer))]].port
}

// spread gives each target the least loaded of v's nearer edges.
func (r *minHop) spread(v vertex, targets []endpoint) {
	table, local := r.tables[r.nodes[v]], int32(len(r.endpoints[v]))
	var least int64
	next := len(r.nearer)
	for i, t := range targets {
		senders := local + r.senders[int(v)*len(targets)+i]
		if senders == 0 {
			table[t.lid] = r.anyNearer(t.lid)
			continue
		}
		// Loads only grow, so one pass hands out all the edges that tie for
		// the least, and a balanced switch does not search for each target.
		for next == len(r.nearer) || r.pairs[r.nearer[next]] > least {
			if next++; next > len(r.nearer) {
				least, next = r.leastLoad(), 0
			}
		}
		e := r.nearer[next]
		r.pairs[e] += int64(senders)
		r.senders[int(r.edges[e].to)*len(targets)+i] += senders
		table[t.lid] = r.edges[e].port
	}
}

func (r *minHop) leastLoad() int64 {
	least := r.pairs[r.nearer[0]]
	for _, e := range r.nearer[1:] {
		least = min(least, r.pairs[e])
	}
	return least
}
