package routing

import (
	"cmp"
	"slices"
)

// maxProbes bounds the searches that remoteness makes.
const maxProbes = 256

// remoteness returns each switch's mean distance to the hosts that it can reach.
// It is least at the top of a tree. The graph must not be oriented yet.
func remoteness(g *graph) []float64 {
	probes := slices.DeleteFunc(g.vertices(), func(v vertex) bool { return g.hosts(v) == 0 })
	mean, hosts := make([]float64, len(g.nodes)), make([]int, len(g.nodes))
	s := newSearch(g, nil)
	// An odd stride does not fall in step with rails or pods.
	for i, stride := 0, len(probes)/maxProbes|1; i < len(probes); i += stride {
		s.run(probes[i])
		for _, v := range s.order {
			mean[v] += float64(int(s.hops[v]) * g.hosts(probes[i]))
			hosts[v] += g.hosts(probes[i])
		}
	}
	for v := range mean {
		mean[v] /= float64(max(hosts[v], 1))
	}
	return mean
}

// findLeaves picks the switches at the bottom of a tree. No two are neighbours.
// Having hosts does not settle it: spines have some, and new leaves have none.
func findLeaves(g *graph) []vertex {
	remote := remoteness(g)
	share := make([]float64, len(g.nodes)) // of the hosts on a switch and its neighbours
	var candidates []vertex
	for _, v := range g.vertices() {
		edges := g.edgesOf(v)
		near, outward := g.hosts(v), 0.0
		for i, e := range edges {
			if i == 0 || e.to != edges[i-1].to {
				near += g.hosts(e.to)
			}
			outward += (remote[v] - remote[e.to]) / float64(len(edges))
		}
		share[v] = float64(g.hosts(v)) / float64(max(near, 1))
		// Nearly all hosts are a hop farther from a leaf than from its neighbours, and none is from a core.
		central := outward < 0.25 && 2*g.hosts(v) < len(edges) && near == g.hosts(v)
		if g.hosts(v) > 0 && !central || outward > 0.75 {
			candidates = append(candidates, v)
		}
	}
	slices.SortStableFunc(candidates, func(a, b vertex) int { return cmp.Compare(share[b], share[a]) })
	isLeaf := make([]bool, len(g.nodes))
	var leaves []vertex
	for _, v := range candidates {
		if !slices.ContainsFunc(g.edgesOf(v), func(e edge) bool { return isLeaf[e.to] }) {
			isLeaf[v], leaves = true, append(leaves, v)
		}
	}
	return leaves
}

// findTiers returns each switch's distance from the nearest leaf.
func findTiers(g *graph) []int32 {
	tier := slices.Repeat([]int32{unreached}, len(g.nodes))
	climb := func(queue []vertex) {
		for _, v := range queue {
			tier[v] = 0
		}
		for i := 0; i < len(queue); i++ {
			for _, e := range g.edgesOf(queue[i]) {
				if tier[e.to] == unreached {
					tier[e.to], queue = tier[queue[i]]+1, append(queue, e.to)
				}
			}
		}
	}
	climb(findLeaves(g))
	for _, v := range g.inHostOrder() {
		if tier[v] == unreached {
			climb([]vertex{v})
		}
	}
	return tier
}
