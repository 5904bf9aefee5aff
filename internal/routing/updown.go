package routing

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

func planUpDown(_ *topology.Fabric, g *graph) (*plan, error) {
	// In a tree the centre is one spine of many, and all traffic would cross it.
	if tier := findTiers(g); checkTree(g, tier) == nil {
		return planOrder(g, treeOrder(g, tier)), nil
	}
	return planOrder(g, upDownOrder(g)), nil
}

// upDownOrder ranks the switches by their distance from the most central one of each component.
func upDownOrder(g *graph) []vertex {
	remote, roots := remoteness(g), g.vertices()
	slices.SortStableFunc(roots, func(a, b vertex) int {
		return cmp.Or(cmp.Compare(remote[a], remote[b]), len(g.edgesOf(b))-len(g.edgesOf(a)))
	})
	s, seen := newSearch(g, nil), make([]bool, len(roots))
	var order []vertex
	for _, root := range roots {
		if !seen[root] {
			s.run(root)
			order = append(order, s.order...)
			for _, v := range s.order {
				seen[v] = true
			}
		}
	}
	return order
}

func planOrder(g *graph, order []vertex) *plan {
	g.orient(order)
	return &plan{graph: g, order: order, relieve: true}
}

// mendOrder keeps an order as far as it can, but puts off each switch until it has an earlier neighbour.
func mendOrder(g *graph, order []vertex) []vertex {
	priority := ranks(order)
	for v := range priority {
		priority[v] = -priority[v]
	}
	return flood(g, order, priority, func(v vertex, _ []bool) []vertex { return []vertex{v} })
}

// flood ranks each component from its first switch in starts, going on always
// to the neighbour of the highest priority. Group returns that switch and any to
// rank straight after it, which it marks as seen.
func flood(g *graph, starts []vertex, priority []int32, group func(v vertex, seen []bool) []vertex) []vertex {
	seen, queued := make([]bool, len(starts)), make([]bool, len(starts))
	next := &frontier{priority: priority, rank: ranks(starts)}
	var order []vertex
	for _, start := range starts {
		for heap.Push(next, start); next.Len() > 0; {
			v := heap.Pop(next).(vertex)
			if seen[v] {
				continue
			}
			seen[v] = true
			for _, u := range group(v, seen) {
				order = append(order, u)
				for _, e := range g.edgesOf(u) {
					if !queued[e.to] {
						queued[e.to] = true
						heap.Push(next, e.to)
					}
				}
			}
		}
	}
	return order
}

// A frontier is a heap of switches, by priority and then by rank.
type frontier struct {
	items          []vertex
	priority, rank []int32
}

func (f *frontier) Len() int      { return len(f.items) }
func (f *frontier) Swap(i, j int) { f.items[i], f.items[j] = f.items[j], f.items[i] }
func (f *frontier) Push(v any)    { f.items = append(f.items, v.(vertex)) }

func (f *frontier) Less(i, j int) bool {
	a, b := f.items[i], f.items[j]
	return cmp.Or(cmp.Compare(f.priority[b], f.priority[a]), cmp.Compare(f.rank[a], f.rank[b])) < 0
}

func (f *frontier) Pop() any {
	v := f.items[len(f.items)-1]
	f.items = f.items[:len(f.items)-1]
	return v
}
