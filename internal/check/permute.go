package check

import "math/rand/v2"

// These bound the time that permutations take. All shifts are tried up to 2,508 ends.
const (
	shiftFlows   = 6 << 20
	randomFlows  = 1 << 20
	randomTrials = 100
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

// permute tries shifts, in which end i sends to end i+k, and random permutations.
func permute(st *state, seed uint64) (shift, random Permutations) {
	t := traffic{state: st, longest: st.hopFigures().Max, flows: make([]int32, len(st.owner))}
	var ends []int32
	for i, e := range st.ends {
		t.lids = append(t.lids, int32(st.routes.LIDs.Of(e.port)))
		if e.sw != none {
			ends = append(ends, int32(i))
		}
	}
	n := len(ends)
	if n < 2 {
		return shift, random
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	to := make([]int32, n)

	shifts := rng.Perm(n - 1)[:min(n-1, max(1, shiftFlows/n))]
	if len(shifts) == n-1 {
		// The seed must not decide which of several equally bad links is named.
		for i := range shifts {
			shifts[i] = i
		}
	}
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
