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
	traffic []traffic  // by vertex
	pinned  []bool     // by vertex: packets may come down to it, so it must send them on down
	spans   [][2]int32 // by vertex: its part of chosen
	chosen  []int32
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
		traffic: make([]traffic, n), pinned: make([]bool, n), spans: make([][2]int32, n),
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
	chosen, end := s.chosen, int32(0)
	for _, v := range slices.Backward(s.order[1:]) {
		start, carried := end, s.traffic[v]
		choices := s.nearer(v, chosen[start:])
		if s.rule != nil {
			choices = slices.DeleteFunc(choices, func(e int32) bool { return !s.rule(v, s.edges[e].to, s.root) })
		}
		goesUp := func(e int32) bool { return !s.edges[e].down }
		if carried == serviceTraffic && slices.ContainsFunc(choices, goesUp) {
			// Going down could take choices away from the hosts below.
			choices = slices.DeleteFunc(choices, func(e int32) bool { return !goesUp(e) })
		}
		end += int32(len(choices))
		s.spans[v] = [2]int32{start, end}
		if carried == ownTraffic {
			continue
		}
		edges, traffic, pinned := s.edges, s.traffic, s.pinned
		for _, i := range choices {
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
func (s *search) choices(v vertex) []int32 { return s.chosen[s.spans[v][0]:s.spans[v][1]] }
