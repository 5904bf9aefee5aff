package congestion

import (
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
)

const (
	fullWindow = 225_000 // 1.5 BDP
	target     = 9 * us
)

// narrowed returns a control whose window losses have brought to 100,000 bytes.
func narrowed(t *testing.T) Control {
	c := start(t, "nscc:quick-adapt=off")
	near(t, "the first window", c.Limit(0).Window, fullWindow)
	c.Observe(&Feedback{Kind: Trimmed, Bytes: fullWindow - 100_000})
	near(t, "a trim takes its bytes off the window", c.Limit(0).Window, 100_000)
	return c
}

func ack(c Control, now event.Time, bytes wire.Bytes, delay event.Time, marked bool) wire.Bytes {
	c.Observe(&Feedback{Kind: Acked, Now: now, Bytes: bytes, RTT: path.RTT + delay, Marked: marked})
	return c.Limit(now).Window
}

func TestNSCCAnswersAWindowOfACKs(t *testing.T) {
	for what, c := range map[string]struct {
		delay  event.Time
		marked bool
		growth float64
	}{
		"unmarked under the target: in proportion": {target - 3*us, false, 4 * mtu * 3.0 / 12},
		"unmarked over it: a fixed step":           {target + us, false, 5 * mtu},
		"marked under it: only another path":       {target - us, true, 0},
	} {
		near(t, what, ack(narrowed(t), us, 100_000, c.delay, c.marked), 100_000+c.growth)
	}
	near(t, "no delay for over a window: fast increase", ack(narrowed(t), us, 120_000, 0, false), 130_000)
	near(t, "each round trip: a steady step", ack(narrowed(t), path.RTT, 1, target-us, true), 100_000+0.15*mtu)
	near(t, "never over the first window", ack(narrowed(t), us, 1e6, 0, false), fullWindow)
}

func TestNSCCCutsOnceARoundTrip(t *testing.T) {
	for delay, factor := range map[event.Time]float64{12 * us: 1 - 0.8*3/12, 30 * us: 0.5} {
		c := narrowed(t)
		for range 2000 { // The mean settles, within the first round trip.
			ack(c, us, 0, delay, true)
		}
		cut := 100_000*factor + 0.15*mtu
		near(t, "a cut", ack(c, 13*us, 0, delay, true), cut)
		near(t, "within a round trip of it", ack(c, 24*us, 0, delay, true), cut)
		near(t, "the next", ack(c, 26*us, 0, delay, true), cut*factor+0.15*mtu)
	}
}

func TestNSCCAdaptsQuickly(t *testing.T) {
	c := start(t, "nscc")
	trim := func(now event.Time) wire.Bytes {
		c.Observe(&Feedback{Kind: Trimmed, Now: now, Bytes: mtu, InFlight: 3 * mtu})
		return c.Limit(now).Window
	}
	trim(us)
	ack(c, 2*us, 20_000, us, true)
	near(t, "a period on, the window is what it delivered", trim(2*us+path.RTT+target), 20_000)
	for range 2 {
		near(t, "what was in flight has been answered", trim(24*us), 20_000)
	}
	for range 9 {
		trim(25 * us)
	}
	near(t, "the least window", trim(25*us), mtu)
}
