package congestion

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
)

func TestDCQCNCutsAndRecovers(t *testing.T) {
	c := start(t, "dcqcn:g=0,increase=1G,hyper-increase=5G")
	notify := func(now event.Time) { c.Observe(&Feedback{Kind: Notified, Now: now}) }
	notify(10 * us)
	notify(11 * us)
	near(t, "before the timer", c.Limit(13*us).Rate, 100e9)
	near(t, "one cut for both", c.Limit(14*us).Rate, 50e9)
	near(t, "fast recovery", c.Limit(314*us).Rate, 75e9)
	notify(315 * us)
	near(t, "a cut, which leaves a target of 75", c.Limit(318*us).Rate, 37.5e9)
	near(t, "fast recovery", c.Limit(618*us).Rate, 56.25e9)
	near(t, "additive increase, to 76", c.Limit(918*us).Rate, 66.125e9)
	near(t, "hyper increase, to 81", c.Limit(1218*us).Rate, 73.5625e9)
	near(t, "a month on", c.Limit(30*24*3600*event.Second).Rate, 100e9)
}

// ticking is DCQCN with real timers, which tick is called for each microsecond.
type ticking struct {
	alphaEvery, cutEvery, increaseEvery, fastRecoveries int

	rate, target, alpha      float64
	started                  bool
	age, sinceCut, increases int
	forAlpha, forCut         bool
}

func (d *ticking) notify() {
	d.forAlpha, d.forCut, d.started = d.started, true, true
}

func (d *ticking) tick() {
	const g, link = 1.0 / 16, 100e9
	if !d.started {
		return
	}
	d.age++
	d.sinceCut++
	if d.age%d.alphaEvery == 0 {
		if d.alpha *= 1 - g; d.forAlpha {
			d.alpha += g
		}
		d.forAlpha = false
	}
	switch {
	case d.age%d.cutEvery == 0 && d.forCut:
		if d.increases > 0 {
			d.target = d.rate
		}
		d.rate = max(1e9, d.rate*(1-d.alpha/2))
		d.forCut, d.sinceCut, d.increases = false, 0, 0
	case d.sinceCut%d.increaseEvery == 0:
		if d.increases == d.fastRecoveries {
			d.target = min(link, d.target+1e9)
		} else if d.increases > d.fastRecoveries {
			d.target = min(link, d.target+5e9)
		}
		d.rate = (d.rate + d.target) / 2
		d.increases++
	}
}

func TestDCQCNWorksOutWhatTimersWouldDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(n int, what string) int { return rapid.IntRange(1, n).Draw(t, what) }
		model := ticking{
			alphaEvery: upTo(9, "alpha"), cutEvery: upTo(9, "cut"), increaseEvery: upTo(30, "increase"), fastRecoveries: upTo(5, "fast") - 1,
			rate: 100e9, target: 100e9, alpha: 1,
		}
		c := start(t, fmt.Sprintf("dcqcn:g=0.0625,increase=1G,hyper-increase=5G,alpha-timer=%dus,decrease-timer=%dus,increase-timer=%dus,fast-recovery=%d",
			model.alphaEvery, model.cutEvery, model.increaseEvery, model.fastRecoveries))
		var now event.Time
		for range upTo(60, "steps") {
			for range upTo(400, "wait") {
				model.tick()
				now += us
			}
			if rapid.Bool().Draw(t, "CNP") {
				model.notify()
				c.Observe(&Feedback{Kind: Notified, Now: now})
			} else if got := float64(c.Limit(now).Rate); math.Abs(got/model.rate-1) > 1e-6 {
				t.Fatalf("at %v µs the rate is %g, want %g", now/us, got, model.rate)
			}
		}
	})
}
