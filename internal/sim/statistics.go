package sim

import (
	"math"
	"slices"
)

// percentiles sorts the samples.
func percentiles[T ~float64](samples []T) (p Percentiles[T]) {
	if len(samples) == 0 {
		return p
	}
	slices.Sort(samples)
	at := func(thousandths int) T { return samples[(thousandths*len(samples)+999)/1000-1] }
	return Percentiles[T]{samples[0], at(500), at(990), at(999), at(1000), mean(samples)}
}

func mean[T ~float64](samples []T) (sum T) {
	for _, x := range samples {
		sum += x
	}
	return sum / T(len(samples))
}

func variance[T ~float64](samples []T) (sum float64) {
	m := mean(samples)
	for _, x := range samples {
		sum += float64((x - m) * (x - m))
	}
	return sum / float64(len(samples))
}

// jain is Jain's index of fairness: 1 if all are equal, and 1/n if one has everything.
func jain(rates []Gbps) float64 {
	if len(rates) == 0 {
		return 0
	}
	return 1 / (1 + variance(rates)/math.Pow(float64(mean(rates)), 2))
}

// NewResult gathers the runs of a study, in the order of its plans.
func NewResult(runs []*Run, seeds int) *Result {
	result := &Result{Version: ResultVersion, Runs: runs}
	if seeds < 2 {
		return result
	}
	for group := range slices.Chunk(runs, seeds) {
		finished := slices.DeleteFunc(slices.Clone(group), func(r *Run) bool { return r.Stuck != nil })
		result.Spread = append(result.Spread, Spread{
			Fabric: group[0].Fabric, Network: group[0].Network, Seeds: seeds, Finished: len(finished),
			P50:     rangeOf(finished, func(r *Run) Micros { return r.FCT.P50 }),
			P99:     rangeOf(finished, func(r *Run) Micros { return r.FCT.P99 }),
			Max:     rangeOf(finished, func(r *Run) Micros { return r.FCT.Max }),
			Goodput: rangeOf(finished, func(r *Run) Gbps { return r.Goodput }),
		})
	}
	return result
}

func rangeOf[T ~float64](runs []*Run, figure func(*Run) T) Range[T] {
	if len(runs) == 0 {
		return Range[T]{}
	}
	samples := make([]T, len(runs))
	for i, r := range runs {
		samples[i] = figure(r)
	}
	return Range[T]{slices.Min(samples), mean(samples), slices.Max(samples)}
}
