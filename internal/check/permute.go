package check

import (
	"math/rand/v2"
	"slices"
)

// These bound the time that permutations take.
const (
	allShiftsUpTo = 2500    // ends
	shiftFlows    = 2 << 20 // in a sample of shifts
	randomFlows   = 1 << 20
	randomTrials  = 100
)

// traffic counts the flows on each channel, one permutation at a time.
type traffic struct {
	*state
	lids    []int32 // by end
	longest int     // hops; a flow that takes more is going in a circle
	flows   []int32 // by channel
	path    []int32

	result Permutations
	sum    int64
}

// lineUp lists the ends on switches pod by pod and leaf by leaf, as a job would be placed, and otherwise by host.
func (t *tiers) lineUp() []int32 {
	pods := t.siblings()
	podOf := nones(len(t.switches))
	for i, pod := range pods {
		for _, s := range pod {
			podOf[s] = int32(i)
		}
	}
	// The switches of a pod, or one switch that is in none, in the order that hosts first use them.
	var groups [][]int32
	groupOf, seen := nones(len(pods)), make([]bool, len(t.switches))
	for _, e := range t.ends {
		if e.sw == none || seen[e.sw] {
			continue
		}
		seen[e.sw] = true
		pod := podOf[e.sw]
		if pod != none && groupOf[pod] != none {
			groups[groupOf[pod]] = append(groups[groupOf[pod]], e.sw)
			continue
		}
		if pod != none {
			groupOf[pod] = int32(len(groups))
		}
		groups = append(groups, []int32{e.sw})
	}
	var ends []int32
	for _, s := range slices.Concat(groups...) {
		ends = append(ends, t.attached[s]...)
	}
	return ends
}

// permute tries shifts, in which ends[i] sends to ends[i+k], and random permutations.
func permute(st *state, ends []int32, seed uint64) (shift, random Permutations) {
	t := traffic{state: st, longest: st.hopFigures().Max, flows: make([]int32, len(st.owner))}
	for _, e := range st.ends {
		t.lids = append(t.lids, int32(st.routes.LIDs.Of(e.port)))
	}
	n := len(ends)
	if n < 2 {
		return shift, random
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	to := make([]int32, n)

	shifts := rng.Perm(n - 1)
	if n > allShiftsUpTo {
		shifts = shifts[:max(1, shiftFlows/n)]
	}
	slices.Sort(shifts) // or the seed would decide which of several equally bad links is named
	for _, k := range shifts {
		copy(to[copy(to, ends[k+1:]):], ends)
		t.try(ends, to)
	}
	shift = t.finish(len(shifts) < n-1)

	for range min(randomTrials, max(1, randomFlows/n)) {
		rng.Shuffle(n, func(i, j int) { to[i], to[j] = to[j], to[i] })
		t.try(ends, to)
	}
	return shift, t.finish(true)
}

func (t *traffic) try(from, to []int32) {
	clear(t.flows)
	var most, worst int32
	for i := range from {
		for _, c := range t.route(from[i], to[i]) {
			if t.flows[c]++; t.flows[c] > most {
				most, worst = t.flows[c], c
			}
		}
	}
	t.result.Tried++
	t.sum += int64(most)
	if int(most) > t.result.Max {
		t.result.Max, t.result.Worst = int(most), t.channelName(worst)
	}
}

// route returns the channels between switches that a flow takes, or none if it does not arrive.
func (t *traffic) route(from, to int32) []int32 {
	t.path = t.path[:0]
	for s := t.ends[from].sw; from != to && s != none && len(t.path) < t.longest; {
		c := t.first[s] + int32(entry(t.tables[s], t.lids[to]))
		if c >= t.first[s+1] {
			break
		}
		if c == t.ends[to].channel {
			return t.path
		}
		t.path = append(t.path, c)
		s = t.next[c]
	}
	return nil
}

func (t *traffic) finish(sampled bool) Permutations {
	p := t.result
	p.Sampled, p.Mean = sampled, mean(t.sum, int64(p.Tried))
	t.result, t.sum = Permutations{}, 0
	return p
}
