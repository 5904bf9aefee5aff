package congestion

import "testing"

func TestBECNMovesAlongTheTable(t *testing.T) {
	c := start(t, "becn:cct-step=1,ccti-increase=2,ccti-limit=5,ccti-timer=10us")
	c.Observe(&Feedback{Kind: Acked, Now: 100 * us, Marked: true})
	near(t, "no limit before a BECN", c.Limit(100*us).Rate, 0)

	for _, want := range []float64{100e9 / 4, 100e9 / 16, 100e9 / 32} {
		c.Observe(&Feedback{Kind: Notified, Now: 101 * us})
		near(t, "after a BECN", c.Limit(101*us).Rate, want)
	}
	near(t, "before the timer", c.Limit(109*us).Rate, 100e9/32)
	near(t, "after two ticks", c.Limit(120*us).Rate, 100e9/8)
	near(t, "after many", c.Limit(900*us).Rate, 100e9)

	c.Observe(&Feedback{Kind: Notified, Now: 2000 * us})
	near(t, "ticks are not saved up", c.Limit(2000*us).Rate, 100e9/4)
}

func TestBECNNeverStops(t *testing.T) {
	c := start(t, "becn:cct-step=1,ccti-increase=255,ccti-limit=65535")
	for range 300 {
		c.Observe(&Feedback{Kind: Notified})
	}
	near(t, "at the table's end, where zero would be no limit", c.Limit(0).Rate, 10e6)
}
