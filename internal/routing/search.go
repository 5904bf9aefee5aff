package routing

import (
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// A rule says whether a packet for root may go from one switch to its neighbour.
type rule func(from, to, root vertex) bool

// A search finds the shortest allowed paths to one root after another.
type search struct {
	*graph
	rule rule // nil if the orientation of the graph is all

	root    vertex
	order   []vertex           // the switches reached, nearest first
	hops    []int32            // by vertex: the distance to the root, or unreached
	canDown []bool             // by vertex: it has a path of that length that only goes down
	via     []topology.PortNum // by vertex: where one path begins, which goes down if it can

	// What findChoices adds.
	traffic []traffic // by vertex
	pinned  []bool    // by vertex: packets may come down to it, so it must send them on down
	menus   []menu    // by vertex
	chosen  []int32   // each vertex's choices, from where its edges begin
}

// A menu is what is known of a switch's choices. It outlives a root, because
// the leaves of one pod look the same from nearly everywhere.
type menu struct {
	size            int32
	fresh           bool // neither the switch nor a neighbour has changed since it was made
	hops            int32
	canDown         bool
	pinned, service bool
	round           round
}

// A round is where the handing out of a switch's choices has got to.
type round struct {
	next  int
	least int64 // the lowest load when it began
}

// traffic is the most that a switch may have to forward to the root.
type traffic uint8

const (
	ownTraffic traffic = iota // only what the switches themselves send
	serviceTraffic
	hostTraffic
)

const unreached = -1

func newSearch(g *graph, r rule) *search {
	n := len(g.nodes)
	return &search{
		graph: g, rule: r,
		hops: make([]int32, n), canDown: make([]bool, n), via: make([]topology.PortNum, n),
		traffic: make([]traffic, n), pinned: make([]bool, n), menus: make([]menu, n),
		chosen: make([]int32, len(g.edges)),
	}
}

// run searches breadth first. A table cannot tell where a packet came from, so
// a switch whose best path goes up is of no use to those that would come down to it.
func (s *search) run(root vertex) {
	hops, canDown := s.hops, s.canDown
	for v := range hops {
		hops[v] = unreached
	}
	s.root, hops[root], canDown[root], s.via[root] = root, 0, true, 0
	order := s.order[:0]
	order = append(order, root)
	// Stopping once all are found skips the farthest switches, which in a tree are most of them.
	for i := 0; i < len(order) && len(order) < len(hops); i++ {
		u := order[i]
		next, open := hops[u]+1, canDown[u]
		edges := s.edgesOf(u)
		for j := range edges {
			e := &edges[j]
			h := hops[e.to]
			if h != unreached && (!open || h != next || canDown[e.to] || !e.backDown) {
				continue
			}
			if e.backDown && !open || s.rule != nil && !s.rule(e.to, u, root) {
				continue
			}
			if h == unreached {
				order = append(order, e.to)
			}
			hops[e.to], canDown[e.to], s.via[e.to] = next, e.backDown, e.back
		}
	}
	s.order = order
}

// findChoices lists the edges that each switch may use, such that end ports
// get allowed paths whichever of them each switch takes.
func (s *search) findChoices() {
	clear(s.pinned)
	for _, v := range s.order {
		switch {
		case s.hosts(v) > 0:
			s.traffic[v] = hostTraffic
		case len(s.endpoints[v][servicePorts]) > 0:
			s.traffic[v] = serviceTraffic
		default:
			s.traffic[v] = ownTraffic
		}
	}
	for v := range s.menus {
		if m := &s.menus[v]; m.hops != s.hops[v] || m.canDown != s.canDown[v] {
			m.hops, m.canDown, m.fresh = s.hops[v], s.canDown[v], false
			for _, e := range s.edgesOf(vertex(v)) {
				s.menus[e.to].fresh = false
			}
		}
	}
	for _, v := range slices.Backward(s.order[1:]) {
		m, carried := &s.menus[v], s.traffic[v]
		if service := carried == serviceTraffic; !m.fresh || m.pinned != s.pinned[v] || m.service != service {
			m.fresh, m.pinned, m.service = s.rule == nil, s.pinned[v], service
			m.size = int32(len(s.list(v)))
			m.round = round{next: int(m.size)}
		}
		if carried == ownTraffic {
			continue
		}
		edges, traffic, pinned := s.edges, s.traffic, s.pinned
		for _, i := range s.choices(v) {
			e := &edges[i]
			if traffic[e.to] < carried {
				traffic[e.to] = carried
			}
			if e.down {
				pinned[e.to] = true
			}
		}
	}
}

// list works out v's choices, in their place in chosen.
func (s *search) list(v vertex) []int32 {
	choices := s.nearer(v, s.chosen[s.first[v]:])
	if s.rule != nil {
		choices = slices.DeleteFunc(choices, func(e int32) bool { return !s.rule(v, s.edges[e].to, s.root) })
	}
	goesUp := func(e int32) bool { return !s.edges[e].down }
	if s.traffic[v] == serviceTraffic && slices.ContainsFunc(choices, goesUp) {
		// Going down could take choices away from the hosts below.
		choices = slices.DeleteFunc(choices, func(e int32) bool { return !goesUp(e) })
	}
	return choices
}

// nearer fills room with the edges of v that the orientation allows towards the root.
func (s *search) nearer(v vertex, room []int32) []int32 {
	hops, canDown, edges := s.hops, s.canDown, s.edgesOf(v)
	want, first, mayGoUp, n := hops[v]-1, s.first[v], !s.pinned[v], 0
	for i := range edges {
		if e := &edges[i]; hops[e.to] == want && (e.down && canDown[e.to] || !e.down && mayGoUp) {
			room[n] = first + int32(i)
			n++
		}
	}
	return room[:n]
}

// choices returns the edges by which v may forward to the root.
func (s *search) choices(v vertex) []int32 { return s.chosen[s.first[v]:][:s.menus[v].size] }
