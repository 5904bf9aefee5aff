package traffic

import (
	"math/rand/v2"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
)

// poisson draws the arrivals of the whole job and deals each to a random rank.
// That gives every rank a Poisson process of its own, and the flows come out in order of time.
func poisson(o options) plan {
	load := o.Number("load", 0.5, 1e-6, 1, "the payload that each rank offers, as a share of its link's rate")
	duration := o.Time("duration", event.Millisecond, event.Nanosecond, "for how long flows arrive")
	sizes := o.sizes
	if sizesText(o.Set) == noSizes {
		sizes = fixed(o.size(64 * wire.KiB))
	} else if o.Has("size") {
		o.Fail("size and sizes are both given; keep one")
	}
	first := o.flow(0)
	flows := load * float64(o.Job.Rate) / 8 * float64(o.Ranks) * float64(duration) / float64(event.Second) / sizes.mean()
	gap := float64(duration) / flows
	return plan{flows, func(w *Workload, random *rand.Rand) {
		for at := gap * random.ExpFloat64(); at < float64(duration); at += gap * random.ExpFloat64() {
			f := first
			f.Start += event.Time(at)
			f.Size = sizes.quantile(random.Float64())
			f.From, f.To = o.pair(anyRank, anyRank, random)
			w.Flows = append(w.Flows, f)
		}
	}}
}

const noSizes = "none"

func sizesText(s *param.Set) string {
	return s.Text("sizes", noSizes, "a file with the cumulative distribution of sizes, or one size")
}
