package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

// fail takes ports and switches away, and returns what that does and the state after rerouting.
func fail(before *state, names []string) (*Failure, *state, error) {
	f, err := before.fabric.Without(names...)
	if err != nil {
		return nil, nil, err
	}
	routes, err := routing.Reroute(before.routes, before.fabric, f)
	if err != nil {
		return nil, nil, fmt.Errorf("rerouting after the failure: %w", err)
	}
	// The ends stay the same, so that a port which loses its cable counts as broken.
	w := layOut(f, adapterPorts(before.fabric))
	after := survey(w, routes)
	failure := &Failure{
		Failed: names, LinksLost: len(before.fabric.Links) - len(f.Links),
		Before: before.moment(), Stale: survey(w, before.routes).moment(), Rerouted: after.moment(),
		Leaves: weakenedLeaves(before.wiring, w),
	}
	for s := range int32(len(w.switches)) {
		if !slices.ContainsFunc(w.link[w.first[s]:w.first[s+1]], func(l int32) bool { return l != none }) {
			continue
		}
		for lid := range int32(max(len(before.tables[s]), len(after.tables[s]))) {
			was, is := entry(before.tables[s], lid), entry(after.tables[s], lid)
			if was != routing.NoRoute || is != routing.NoRoute {
				failure.Entries++
			}
			if was != is {
				failure.EntriesChanged++
			}
		}
	}
	return failure, after, nil
}

func (st *state) moment() Moment {
	return Moment{BrokenPairs: st.unreachable(), CreditLoop: st.waits.cycle() != nil, RoutesPerLink: st.loadFigures()}
}

// weakenedLeaves compares the bandwidth that each leaf has to the rest of the fabric.
func weakenedLeaves(before, after *wiring) []Leaf {
	tiers := findTiers(before)
	was, is := tiers.bandwidthOut(before), tiers.bandwidthOut(after)
	leaves := []Leaf{}
	for s := range int32(len(before.switches)) {
		if len(before.attached[s]) > 0 && is[s] < was[s] {
			leaves = append(leaves, Leaf{Switch: before.switchName(s), BeforeGbps: was[s] / 1e9, AfterGbps: is[s] / 1e9})
		}
	}
	slices.SortStableFunc(leaves, func(a, b Leaf) int { return cmp.Compare(a.AfterGbps/a.BeforeGbps, b.AfterGbps/b.BeforeGbps) })
	return leaves
}

// bandwidthOut returns, by switch, the rate of its links to other switches in w, which is t's wiring less some links.
// In a tree, an uplink counts by the share of its own uplinks that the switch above has left:
// so the loss of a core shows on the leaves under it.
func (t *tiers) bandwidthOut(w *wiring) []float64 {
	out, left := make([]float64, len(w.switches)), make([]float64, len(w.switches))
	for _, s := range slices.Backward(t.upwards) {
		var whole topology.Rate
		for c := w.first[s]; c < w.first[s+1]; c++ {
			if t.next[c] == none || t.tree && t.tier[t.next[c]] <= t.tier[s] {
				continue
			}
			whole += t.rate(c)
			if w.next[c] == none {
				continue
			}
			share := 1.0
			if t.tree {
				share = left[w.next[c]]
			}
			out[s] += float64(w.rate(c)) * share
		}
		if left[s] = 1; whole > 0 {
			left[s] = out[s] / float64(whole)
		}
	}
	return out
}
