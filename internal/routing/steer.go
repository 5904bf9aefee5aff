package routing

import (
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// A steering routes a damaged tree as if it were whole, wherever it still is.
//
// In a whole tree, switches that each take their least loaded link keep in step,
// so all routes to a host meet in one top switch and have their way down to
// themselves. Damage puts the switches out of step. So here each host is given its
// way down first, the others steer for it, and what has none is scattered evenly.
type steering struct {
	tier         []int32
	above, below [][]rung // by vertex; slow links are left out
	ways         [][]way  // by vertex, then by host port

	wanted []topology.PortNum // for one root: by vertex, then by target; 0 for none
	queue  []vertex
}

// A rung is a link between two tiers, as one of its ends sees it.
type rung struct {
	to         vertex
	port, back topology.PortNum
	nth        uint8 // among the links between the same two switches
}

// A way leads from a host's leaf towards the top.
type way []rung

// newSteering returns nil for a whole tree, and for one with so many slow links that they must all be weighed.
func newSteering(g *graph, tier []int32) *steering {
	s := &steering{tier: tier, above: make([][]rung, len(tier)), below: make([][]rung, len(tier)), ways: make([][]way, len(tier))}
	slow, even := 0, true
	uplinks := make([]int, len(tier)) // by tier
	for _, v := range g.vertices() {
		ups := slices.DeleteFunc(slices.Clone(g.edgesOf(v)), func(e edge) bool { return tier[e.to] <= tier[v] })
		if len(ups) == 0 {
			continue
		}
		fastest := slices.MinFunc(ups, func(a, b edge) int { return int(a.cost) - int(b.cost) }).cost
		for _, e := range ups {
			if e.cost > fastest {
				slow++
				continue
			}
			up := rung{e.to, e.port, e.back, 0}
			if n := len(s.above[v]); n > 0 && s.above[v][n-1].to == e.to {
				up.nth = s.above[v][n-1].nth + 1
			}
			s.above[v] = append(s.above[v], up)
			s.below[e.to] = append(s.below[e.to], rung{v, e.back, e.port, up.nth})
		}
		n := &uplinks[tier[v]]
		even, *n = even && (*n == 0 || *n == len(s.above[v])), len(s.above[v])
	}
	if even || 20*slow > len(g.edges) {
		return nil
	}
	s.deal(g)
	return s
}

// deal hands each switch's destinations out over its uplinks in whole rounds, tier by tier.
func (s *steering) deal(g *graph) {
	dealt := make([][]*way, len(s.tier))
	order := g.inHostOrder()
	slices.SortStableFunc(order, func(a, b vertex) int { return int(s.tier[a] - s.tier[b]) })
	turn := 0
	for _, v := range order {
		s.ways[v] = make([]way, g.hosts(v))
		if s.tier[v] == 0 {
			for i := range s.ways[v] {
				dealt[v] = append(dealt[v], &s.ways[v][i])
			}
		}
		ways, ups, start := dealt[v], s.above[v], 0
		if len(ups) == 0 {
			continue
		}
		if len(ways) >= len(ups) {
			// Spines must not all leave out the hosts of the same leaf.
			extra := len(ways) % len(ups)
			at := len(ways) - extra
			if s.tier[v] > 0 {
				at = int(v) % (at + 1)
			}
			ways = slices.Delete(ways, at, at+extra)
		} else if 10*len(ways) < 9*len(ups) {
			// Switches with uplinks to spare must not all spare the same ones.
			start, turn = turn, turn+len(ways)
		}
		for i, w := range ways {
			up := ups[(start+i)%len(ups)]
			*w, dealt[up.to] = append(*w, up), append(dealt[up.to], w)
		}
	}
}

// routeHosts returns a router that has routed the hosts. Steering gives
// permutations more bandwidth, but suits only a tree that was regular once. If it
// leaves a link far above what the leaves force, the least loaded links get a try.
func routeHosts(p *plan, lids *LIDs, old []Table) *router {
	var steered *router
	if old == nil && p.tier != nil {
		if s := newSteering(p.graph, p.tier); s != nil {
			steered = newRouter(p, lids, nil)
			steered.fill(hostPorts, s)
			if bound := leafShare(p.graph); slices.Max(steered.load) <= 2*bound {
				if !steered.relieve(hostPorts) || 10*slices.Max(steered.load) <= 11*bound {
					return steered
				}
			}
		}
	}
	r := newRouter(p, lids, old)
	r.fill(hostPorts, nil)
	r.relieve(hostPorts)
	if steered != nil && slices.Max(steered.load) <= slices.Max(r.load) {
		return steered
	}
	return r
}

// leafShare returns the highest load that the hosts of one switch must put on its links.
func leafShare(g *graph) (most int64) {
	hosts := 0
	for _, v := range g.vertices() {
		hosts += g.hosts(v)
	}
	for _, v := range g.vertices() {
		var capacity float64
		for _, e := range g.edgesOf(v) {
			capacity += 1 / float64(e.cost)
		}
		if capacity > 0 {
			most = max(most, int64(float64(g.hosts(v)*(hosts-g.hosts(v)))/capacity))
		}
	}
	return most
}

// aim finds the port by which each switch would join the way down to each host of root.
func (s *steering) aim(root vertex) {
	n := len(s.ways[root])
	s.wanted = slices.Grow(s.wanted[:0], n*len(s.tier))[:n*len(s.tier)]
	clear(s.wanted)
	wanted, queue := s.wanted, s.queue
	for i, w := range s.ways[root] {
		for _, step := range w {
			wanted[int(step.to)*n+i] = step.back
			queue = append(queue[:0], step.to)
			for j := 0; j < len(queue); j++ {
				tier := s.tier[queue[j]] - 1
				for _, down := range s.below[queue[j]] {
					if at := int(down.to)*n + i; down.nth == w[tier].nth && wanted[at] == 0 {
						wanted[at] = down.back
						if tier > 0 {
							queue = append(queue, down.to)
						}
					}
				}
			}
		}
	}
	s.queue = queue
}

// steer gives each target the port that v wants for it, if that is among v's
// choices. The others take turns, which differ by switch so that they do not all meet again.
func (r *router) steer(v vertex, targets []endpoint, wanted []topology.PortNum, turn int) {
	table, choices, local := r.tables[v], r.choices(v), int32(r.hosts(v))
	var chosen [int(NoRoute) + 1]uint8 // by port: its place in choices, from 1
	for i, e := range choices {
		chosen[r.edges[e].port] = uint8(i + 1)
	}
	through := r.senders[int(v)*len(targets):][:len(targets)]
	next := (turn + int(v)) % len(choices)
	for i := range targets {
		if next++; next == len(choices) {
			next = 0
		}
		e := choices[next]
		if place := chosen[wanted[i]]; place > 0 {
			e = choices[place-1]
		}
		edge := &r.edges[e]
		table[targets[i].base] = edge.port
		if senders := local + through[i]; senders > 0 {
			r.load[e] += int64(senders) * int64(edge.cost)
			r.senders[int(edge.to)*len(targets)+i] += senders
		}
	}
}
