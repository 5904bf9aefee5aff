package routing

import (
	"math"
	"slices"
)

const (
	// Work is bounded by a count and not by a clock, so that routes are the same on every machine.
	reliefSteps     = 30_000_000
	reliefPasses    = 10
	rerouteHeadroom = 1.1 // how much worse a link may get before sound entries are moved
)

// A relief moves routes off the busiest links. Filling sees only the links of one
// switch, and so overloads a lone link further on; relief compares whole paths.
type relief struct {
	*router
	class class
	limit []int64 // by edge: the load above which it is worth relieving
	steps int     // left to take

	// For one LID, by vertex.
	next []int32 // the edge in the table
	flow []int64 // the senders that pass
	hot  []bool  // the path from here has an edge above its limit
}

// relieve reports whether it ran: it does not if the steps would run out before it had seen every destination.
func (r *router) relieve(c class) bool {
	n, targets := len(r.nodes), 0
	for _, ends := range r.endpoints {
		targets += len(ends[c])
	}
	if !r.plan.relieve || targets == 0 || n*targets > reliefSteps {
		return false
	}
	x := relief{
		router: r, class: c, limit: make([]int64, len(r.edges)), steps: reliefSteps,
		next: make([]int32, n), flow: make([]int64, n), hot: make([]bool, n),
	}
	if r.old != nil {
		// Entries that have to change anyway are placed first, with nothing counted as hot.
		for i := range x.limit {
			x.limit[i] = math.MaxInt64
		}
		x.pass()
	}
	// The worst links come first, in case the steps run out.
	for pass := range reliefPasses {
		share := 0.5
		if pass%3 == 2 {
			share = 0.5 / float64(pass*pass)
		}
		if !x.setLimits(share) || x.pass() == 0 && share < 0.5 {
			break
		}
	}
	return true
}

// setLimits puts each edge's limit a share of the way from the usual load of
// its level to the worst. It reports whether any edge is above its limit.
func (x *relief) setLimits(share float64) (exceeded bool) {
	levels := x.plan.levels(x.load)
	for v := range x.nodes {
		for e := x.first[v]; e < x.first[v+1]; e++ {
			at := x.plan.level(vertex(v), x.edges[e].to)
			l := levels[at]
			x.limit[e] = l.usual + int64(share*float64(l.worst-l.usual))
			if at < len(x.plan.before) {
				x.limit[e] = max(x.limit[e], int64(rerouteHeadroom*float64(x.plan.before[at].worst)))
			}
			exceeded = exceeded || x.load[e] > x.limit[e]
		}
	}
	return exceeded
}

// A level sums up the edges that lead from one tier to another, which ought to carry the same.
type level struct{ usual, worst int64 }

func (p *plan) level(from, to vertex) int {
	if p.tier == nil {
		return 0
	}
	if p.tier[from] > p.tier[to] {
		return 2*int(p.tier[to]) + 1
	}
	return 2 * int(p.tier[from])
}

// levels takes as usual the load that the average route meets, so that idle links do not lower it.
func (p *plan) levels(load []int64) []level {
	n := 2 * len(p.nodes)
	levels, sum, squares := make([]level, n), make([]float64, n), make([]float64, n)
	for v := range p.nodes {
		for e := p.first[v]; e < p.first[v+1]; e++ {
			at, l := p.level(vertex(v), p.edges[e].to), float64(load[e])
			levels[at].worst = max(levels[at].worst, load[e])
			sum[at] += l
			squares[at] += float64(l * l) // the conversion rules out fused arithmetic, which differs by machine
		}
	}
	for at := range levels {
		if sum[at] > 0 {
			levels[at].usual = int64(math.Round(squares[at] / sum[at]))
		}
	}
	return levels
}

// pass visits every destination, and returns how many entries it changed.
func (x *relief) pass() (moved int) {
	for _, root := range x.roots {
		targets := x.endpoints[root][x.class]
		if len(targets) == 0 || x.steps <= 0 {
			continue
		}
		x.run(root)
		x.findChoices()
		x.steps -= len(x.edges) / 2
		for _, t := range targets {
			moved += x.improve(int(t.base))
		}
	}
	return moved
}

func (x *relief) improve(lid int) (moved int) {
	others := x.order[1:]
	x.steps -= len(others)
	x.hot[x.root] = false
	worthwhile := false
	for _, v := range others {
		e := x.edgeAt[v][x.tables[v][lid]]
		x.next[v], x.flow[v] = e, int64(x.sources(v, x.class))
		x.hot[v] = x.load[e] > x.limit[e] || x.hot[x.edges[e].to]
		worthwhile = worthwhile || x.hot[v] || x.displaced(v, lid)
	}
	if !worthwhile {
		return 0
	}
	// Farthest first: when a switch is reached, all that flows into it is settled.
	// Loads are those of the tables, so each move takes its flow along the whole path.
	for _, v := range slices.Backward(others) {
		if x.flow[v] == 0 {
			continue
		}
		if (x.hot[v] || x.displaced(v, lid)) && x.move(v, x.displaced(v, lid)) {
			x.tables[v][lid] = x.edges[x.next[v]].port
			moved++
		}
		x.flow[x.edges[x.next[v]].to] += x.flow[v]
	}
	return moved
}

func (x *relief) displaced(v vertex, lid int) bool {
	return x.old != nil && x.old[v][lid] != x.tables[v][lid]
}

// move gives v the choice whose path is least loaded, if that is better than
// its present one where the two differ. Unless free, it must relieve a hot edge.
func (x *relief) move(v vertex, free bool) bool {
	choices, flow, now := x.choices(v), x.flow[v], x.next[v]
	best, bestPeak := now, int64(math.MaxInt64)
	x.steps -= 2 * len(choices)
	for _, choice := range choices {
		var peak, oldPeak int64
		relieves := free
		// All choices are equally far from the root, so the two paths meet in step.
		for a, b := now, choice; a != b && peak < bestPeak; {
			oldPeak = max(oldPeak, x.load[a])
			peak = max(peak, x.load[b]+flow*int64(x.edges[b].cost))
			relieves = relieves || x.load[a] > x.limit[a]
			if x.edges[a].to == x.edges[b].to {
				break
			}
			a, b = x.next[x.edges[a].to], x.next[x.edges[b].to]
		}
		if relieves && peak < oldPeak && peak < bestPeak {
			best, bestPeak = choice, peak
		}
	}
	if best == now {
		return false
	}
	x.carry(v, -flow)
	x.next[v] = best
	x.carry(v, flow)
	return true
}

func (x *relief) carry(v vertex, flow int64) {
	for v != x.root {
		e := x.next[v]
		x.load[e] += flow * int64(x.edges[e].cost)
		v = x.edges[e].to
	}
}
