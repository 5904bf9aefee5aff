package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

func planFatTree(_ *topology.Fabric, g *graph) (*plan, error) {
	tier := findTiers(g)
	if err := checkTree(g, tier); err != nil {
		return nil, err
	}
	return planTiers(g, tier), nil
}

func planTiers(g *graph, tier []int32) *plan {
	alignPlanes(g, tier)
	g.orient(treeOrder(g, tier))
	why := "the fabric is a tree of 1 tier"
	if len(tier) > 0 && slices.Max(tier) > 0 {
		why = fmt.Sprintf("the fabric is a tree of %d tiers", slices.Max(tier)+1)
	}
	return &plan{graph: g, why: why, tier: tier, relieve: true}
}

// checkTree tells a damaged tree from another shape. The routes would be sound on any graph, but poor.
func checkTree(g *graph, tier []int32) error {
	var hosts, above, level int
	for _, v := range g.vertices() {
		hosts += g.hosts(v)
		if tier[v] > 0 {
			above += g.hosts(v)
		}
		for _, e := range g.edgesOf(v) {
			if tier[e.to] == tier[v] {
				level++
			}
		}
	}
	if 5*above > 2*hosts {
		return fmt.Errorf("%d of %d adapter ports would be above the leaves", above, hosts)
	}
	if 4*level > len(g.edges) {
		return fmt.Errorf("%d of %d links between switches would join switches of one tier", level/2, len(g.edges)/2)
	}

	// From the best leaf of each component, most hosts must be up and then down.
	seen, covered, s := make([]bool, len(tier)), 0, newSearch(g, nil)
	for _, hub := range bestHubs(g, tier) {
		if seen[hub] {
			continue
		}
		seen[hub] = true
		for _, v := range extend(g, tier, seen, extend(g, tier, seen, []vertex{hub}, +1), -1) {
			covered += g.hosts(v)
		}
		s.run(hub)
		for _, v := range s.order {
			seen[v] = true
		}
	}
	if 3*covered < 2*hosts {
		return errors.New("too many leaves have no switch above them in common")
	}
	return nil
}

// extend adds to set all that is not yet seen above it (+1) or below it (-1), nearest first.
func extend(g *graph, tier []int32, seen []bool, set []vertex, direction int32) []vertex {
	for i := 0; i < len(set); i++ {
		for _, e := range g.edgesOf(set[i]) {
			if !seen[e.to] && tier[e.to] == tier[set[i]]+direction {
				seen[e.to], set = true, append(set, e.to)
			}
		}
	}
	return set
}

// bestHubs sorts the switches from the lowest tier up, and in each those with most neighbours first.
func bestHubs(g *graph, tier []int32) []vertex {
	neighbours := make([]int, len(tier))
	for v := range neighbours {
		edges := g.edgesOf(vertex(v))
		for i, e := range edges {
			if i == 0 || e.to != edges[i-1].to {
				neighbours[v]++
			}
		}
	}
	all := g.vertices()
	slices.SortStableFunc(all, func(a, b vertex) int { return cmp.Or(cmp.Compare(tier[a], tier[b]), neighbours[b]-neighbours[a]) })
	return all
}

// treeOrder ranks the switches for [graph.orient].
//
// Ranking by tier would leave no path between two spines, or between leaves
// that have lost their common ones. So one leaf, the hub, comes first, and then
// all that is above it, upside down. That forbids no ordinary path, as each of
// these switches has its earlier neighbours on one side only, and it lets the
// other paths turn at the hub. What is not above the hub is ranked in the same
// way from the highest switch that joins it to the rest.
func treeOrder(g *graph, tier []int32) []vertex {
	return flood(g, bestHubs(g, tier), tier, func(v vertex, seen []bool) []vertex {
		return extend(g, tier, seen, []vertex{v}, +1)
	})
}

// alignPlanes sorts every switch's edges by the first top switch that they lead
// to. Then all switches deal out destinations in the same order however they
// are cabled, and that is what gives a shift permutation one flow a link.
func alignPlanes(g *graph, tier []int32) {
	top := g.vertices()
	for _, v := range slices.Backward(bestHubs(g, tier)) {
		found := false
		for _, e := range g.edgesOf(v) {
			if tier[e.to] > tier[v] && (!found || top[e.to] < top[v]) {
				top[v], found = top[e.to], true
			}
		}
	}
	for _, v := range g.vertices() {
		slices.SortStableFunc(g.edgesOf(v), func(a, b edge) int { return cmp.Compare(top[a.to], top[b.to]) })
	}
}
