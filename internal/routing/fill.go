package routing

import (
	"math"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// A router fills in the tables for a plan. Every engine uses it: they differ in the paths that they allow.
type router struct {
	*search
	plan   *plan
	roots  []vertex
	tables []Table   // by vertex
	old    []Table   // by vertex: the entries to keep where they still serve; nil for none
	edgeAt [][]int32 // by vertex, then by port: the edge, or noEdge
	load   []int64   // by edge: the pairs of end ports routed over it, times its cost

	senders []int32 // for one root: by vertex, then by target, how many reach it through here
}

const (
	noEdge    = -1
	cacheLine = 64
)

func newRouter(p *plan, lids *LIDs, old []Table) *router {
	g := p.graph
	r := &router{
		search: newSearch(g, p.rule), plan: p, roots: g.inHostOrder(),
		tables: make([]Table, len(g.nodes)), edgeAt: make([][]int32, len(g.nodes)), load: make([]int64, len(g.edges)),
	}
	empty := slices.Repeat(Table{NoRoute}, int(lids.last)+1)
	// Filling visits one LID in every table. An odd number of cache lines apart, those do not evict each other.
	stride := (len(empty)/cacheLine + 1 | 1) * cacheLine
	all := make(Table, stride*len(r.tables))
	for v := range r.tables {
		r.tables[v] = all[v*stride:][:len(empty):len(empty)]
		copy(r.tables[v], empty)
		r.edgeAt[v] = slices.Repeat([]int32{noEdge}, int(NoRoute)+1)
		for i, e := range g.edgesOf(vertex(v)) {
			r.edgeAt[v][e.port] = g.first[v] + int32(i)
		}
	}
	if old != nil {
		r.old = make([]Table, len(g.nodes))
		for v, id := range g.nodes {
			if int(id) < len(old) {
				r.old[v] = old[id]
			}
			// A real cluster's tables may be short or missing.
			if n := len(r.old[v]); n < len(empty) {
				r.old[v] = slices.Concat(r.old[v], empty[n:])
			}
		}
	}
	return r
}

// tables routes a plan, keeping what it can of old, and returns the tables by NodeID.
func (p *plan) tables(lids *LIDs, old []Table) []Table {
	r := routeHosts(p, lids, old)
	r.fill(servicePorts, nil)
	r.relieve(servicePorts)
	r.fillAlternatives()
	tables := make([]Table, len(lids.first)-1)
	for v, id := range r.nodes {
		tables[id] = r.tables[v]
	}
	return tables
}

// fill routes the first LID of every port of a class, and with the hosts the switches' own LIDs.
func (r *router) fill(c class, steering *steering) {
	var ports []topology.PortNum
	for turn, root := range r.roots {
		targets := r.endpoints[root][c]
		if c == hostPorts || len(targets) > 0 {
			r.run(root)
		}
		if c == hostPorts {
			r.fillOwn()
		}
		if len(targets) == 0 {
			continue
		}
		for _, t := range targets {
			r.tables[root][t.base] = t.port
		}
		// Touching the tables in a loop of its own lets their cache misses overlap.
		for _, v := range r.order[1:] {
			r.tables[v][targets[0].base], r.tables[v][targets[len(targets)-1].base] = NoRoute, NoRoute
		}
		r.findChoices()
		if steering != nil {
			steering.aim(root)
		}
		size := len(r.nodes) * len(targets)
		r.senders = slices.Grow(r.senders[:0], size)[:size]
		clear(r.senders)
		// Farthest first, so that a switch knows all that flows into it before it chooses.
		for _, v := range slices.Backward(r.order[1:]) {
			switch choices := r.choices(v); {
			case len(choices) == 1:
				r.funnel(v, targets, r.sources(v, c), choices[0])
			case steering != nil:
				r.steer(v, targets, steering.wanted[int(v)*len(targets):], turn)
			case c == hostPorts && r.old != nil && r.plan.tier != nil:
				// In a tree, the switches that lost the same way would all find the same one least loaded.
				ports = ports[:0]
				for _, t := range targets {
					ports = append(ports, r.old[v][t.base])
				}
				r.steer(v, targets, ports, turn)
			default:
				r.spread(v, targets, r.sources(v, c), turn)
			}
		}
	}
}

// sources returns how many of v's end ports count as senders to a class.
func (r *router) sources(v vertex, c class) int32 {
	if c == hostPorts {
		return int32(r.hosts(v))
	}
	return int32(r.hosts(v) + len(r.endpoints[v][servicePorts]))
}

// fillOwn routes the root's own LIDs, which only management packets use, and which so count for no load.
func (r *router) fillOwn() {
	own := r.own[r.root]
	for lid := int(own.base); lid < int(own.base)+own.count(); lid++ {
		for _, v := range r.order {
			r.tables[v][lid] = r.via[v]
		}
		if r.old != nil {
			r.keepIntact(lid)
		}
	}
}

// funnel sends all targets over one edge.
func (r *router) funnel(v vertex, targets []endpoint, local, e int32) {
	edge, table := r.edges[e], r.tables[v]
	through, onward := r.senders[int(v)*len(targets):][:len(targets)], r.senders[int(edge.to)*len(targets):][:len(targets)]
	var pairs int64
	for i := range targets {
		table[targets[i].base] = edge.port
		onward[i] += local + through[i]
		pairs += int64(local + through[i])
	}
	r.load[e] += pairs * int64(edge.cost)
}

// spread gives each target the least loaded of v's choices. Load is counted in
// pairs of end ports. Counting table entries instead would count routes that no
// packet takes, and on three tiers that leaves most cores idle.
func (r *router) spread(v vertex, targets []endpoint, local int32, turn int) {
	table, choices := r.tables[v], r.choices(v)
	through := r.senders[int(v)*len(targets):][:len(targets)]
	edges, load, onward, keep := r.edges, r.load, r.senders, r.old != nil
	round := &r.menus[v].round
	next, least, idle := round.next, round.least, turn%len(choices)
	for i := range targets {
		lid, senders := int(targets[i].base), local+through[i]
		if idle++; idle == len(choices) {
			idle = 0
		}
		e := int32(noEdge)
		if keep {
			e = r.kept(v, lid)
		}
		switch {
		case e != noEdge:
		case senders == 0:
			// Taking turns keeps these entries spread, for when traffic is moved onto them.
			e = choices[idle]
		default:
			// Loads only grow, so one round hands out all the edges that are
			// within a step of the least, and nobody searches for each target.
			for step := int64(senders) * unitCost; next == len(choices) || load[choices[next]] >= least+step; {
				if next++; next > len(choices) {
					least, next = r.leastLoad(choices), 0
				}
			}
			e = choices[next]
			next++
		}
		edge := &edges[e]
		table[lid] = edge.port
		if senders > 0 {
			load[e] += int64(senders) * int64(edge.cost)
			onward[int(edge.to)*len(targets)+i] += senders
		}
	}
	round.next, round.least = next, least
}

func (r *router) leastLoad(edges []int32) int64 {
	least, load := int64(math.MaxInt64), r.load
	for _, e := range edges {
		least = min(least, load[e])
	}
	return least
}

// fillAlternatives routes the further LIDs of ports with an LMC. Each switch
// turns its choice for the first LID by the LID's offset, so that the paths
// part as early as they can and every offset is as well spread as the first.
func (r *router) fillAlternatives() {
	for _, root := range r.roots {
		ends := slices.Concat(r.endpoints[root][:]...)
		ends = slices.DeleteFunc(ends, func(t endpoint) bool { return t.lmc == 0 })
		if len(ends) == 0 {
			continue
		}
		r.run(root)
		r.findChoices()
		for _, v := range r.order {
			for _, t := range ends {
				r.alternate(v, t)
			}
		}
	}
}

func (r *router) alternate(v vertex, t endpoint) {
	entries := r.tables[v][t.base:][:t.count()]
	if v == r.root {
		copy(entries, slices.Repeat([]topology.PortNum{t.port}, len(entries)))
		return
	}
	choices := r.choices(v)
	first, _ := slices.BinarySearch(choices, r.edgeAt[v][entries[0]])
	// Parallel links are next to each other, so long strides reach other switches.
	stride := max(1, len(choices)/len(entries))
	for k := 1; k < len(entries); k++ {
		// Offsets that come round to the same choice at one hop part at the next.
		lap := k / len(choices) * int(r.hops[v]%2)
		e := choices[(first+k*stride+lap)%len(choices)]
		if r.old != nil {
			if old := r.kept(v, int(t.base)+k); old != noEdge {
				e = old
			}
		}
		entries[k] = r.edges[e].port
	}
}
