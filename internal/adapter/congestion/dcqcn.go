package congestion

import (
	"math"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func init() { register("dcqcn", newDCQCN) }

// DCQCN is from Zhu et al., SIGCOMM 2015. This is the form that ConnectX
// adapters have, as the authors of HPCC describe it, with their defaults.
type dcqcnSettings struct {
	gain                                float64
	alphaEvery, cutEvery, increaseEvery event.Time
	increase, hyperIncrease, lowestRate topology.Rate
	fastRecoveries                      int
}

func newDCQCN(p *param.Set, longest Path) Algorithm {
	markFrom := wire.Bytes(longest.Rate / 250e3) // 4 KB for each Gb/s
	s := &dcqcnSettings{
		gain:           p.Number("g", 1.0/256, 0, 1, "the gain of α"),
		alphaEvery:     p.Time("alpha-timer", event.Microsecond, event.Nanosecond, "how often α is updated"),
		cutEvery:       p.Time("decrease-timer", 4*event.Microsecond, event.Nanosecond, "how often the rate may be cut"),
		increaseEvery:  p.Time("increase-timer", 300*event.Microsecond, event.Microsecond, "how often the rate rises without CNPs"),
		fastRecoveries: p.Int("fast-recovery", 1, 0, 100, "the rises before the target rate rises too"),
		increase:       p.Rate("increase", longest.Rate/5000, "the first rise of the target rate"),
		hyperIncrease:  p.Rate("hyper-increase", longest.Rate/500, "each later one"),
		lowestRate:     p.Rate("min-rate", 1e9, "the lowest rate"),
	}
	return Algorithm{
		Notifies:    true,
		NotifyEvery: p.Time("cnp-interval", 0, 0, "the least time between a QP's CNPs"),
		Marking:     marking(p, markFrom, 4*markFrom, 0.2),
		Start: func(path Path) Control {
			return &dcqcn{dcqcnSettings: s, link: path.Rate, rate: path.Rate, target: path.Rate, nextCut: event.Never, nextIncrease: event.Never}
		},
	}
}

type dcqcn struct {
	*dcqcnSettings
	link, rate, target    topology.Rate
	nextCut, nextIncrease event.Time // or never
	increases             int        // since the last cut

	firstCNP event.Time // or zero; the timers of α and of cuts count from it
	alpha    float64
	alphaAt  event.Time // when it was last updated
	notified bool       // since then
}

func (d *dcqcn) Observe(f *Feedback) {
	if f.Kind != Notified {
		return
	}
	d.catchUp(f.Now)
	if d.firstCNP == 0 {
		d.firstCNP, d.alpha, d.alphaAt = f.Now, 1, f.Now
	} else {
		d.updateAlpha(f.Now)
		d.notified = true
	}
	d.nextCut = min(d.nextCut, f.Now+d.cutEvery-(f.Now-d.firstCNP)%d.cutEvery)
}

func (d *dcqcn) Limit(now event.Time) Limit {
	d.catchUp(now)
	return Limit{Rate: d.rate}
}

// catchUp runs the timers that have expired, in order.
func (d *dcqcn) catchUp(now event.Time) {
	for min(d.nextCut, d.nextIncrease) <= now {
		if d.nextCut <= d.nextIncrease {
			d.cut()
		} else {
			d.raise()
		}
	}
}

func (d *dcqcn) updateAlpha(now event.Time) {
	periods := (now - d.alphaAt) / d.alphaEvery
	if periods == 0 {
		return
	}
	if d.alpha *= 1 - d.gain; d.notified {
		d.alpha += d.gain
	}
	d.alpha *= math.Pow(1-d.gain, float64(periods-1))
	d.alphaAt, d.notified = d.alphaAt+periods*d.alphaEvery, false
}

func (d *dcqcn) cut() {
	d.updateAlpha(d.nextCut)
	if d.increases > 0 { // Cuts in a row keep the target of the first.
		d.target = d.rate
	}
	d.rate = max(min(d.lowestRate, d.link), topology.Rate(float64(d.rate)*(1-d.alpha/2)))
	d.increases, d.nextIncrease, d.nextCut = 0, d.nextCut+d.increaseEvery, event.Never
}

func (d *dcqcn) raise() {
	switch {
	case d.increases == d.fastRecoveries:
		d.target += d.increase
	case d.increases > d.fastRecoveries:
		d.target += d.hyperIncrease
	}
	d.target = min(d.target, d.link)
	d.rate = (d.rate + d.target + 1) / 2
	d.increases++
	if d.nextIncrease += d.increaseEvery; d.rate == d.link { // Or a long silence would be as long a loop.
		d.nextIncrease = event.Never
	}
}
