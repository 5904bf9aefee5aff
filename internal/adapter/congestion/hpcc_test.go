package congestion

import (
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
)

// reporter gives HPCC ACKs from a path of two hops, of which the first is half idle.
type reporter struct {
	Control
	hops [2]wire.Hop
}

func newReporter(t *testing.T, spec string) *reporter {
	r := &reporter{Control: start(t, spec)}
	r.ack(0, 0, 0)
	return r
}

// ack comes a round trip after the last, and leaves some bytes in flight.
func (r *reporter) ack(load float64, queued, inFlight wire.Bytes) Limit {
	for i, load := range []float64{0.5, load} {
		h := &r.hops[i]
		h.BitsPerSecond, h.Picoseconds, h.Sent = int64(path.Rate), h.Picoseconds+int64(path.RTT), h.Sent+wire.Bytes(load*150e3)
	}
	r.hops[1].Queued = queued
	now := event.Time(r.hops[0].Picoseconds)
	r.Observe(&Feedback{Kind: Acked, Now: now, Bytes: mtu, InFlight: inFlight, Hops: r.hops[:]})
	return r.Limit(now)
}

func TestHPCCScalesByTheBusiestHop(t *testing.T) {
	r := newReporter(t, "hpcc:increase=1G")
	near(t, "a queue that is seen once does not count", r.ack(1, 150e3, 0).Rate, 96e9)
	l := r.ack(1, 150e3, 0)
	near(t, "a full link and a queue of one BDP", l.Rate, 96e9*0.95/2+1e9)
	near(t, "the window", l.Window, float64(l.Rate)/8*12e-6)
	near(t, "the other hop is now the busier", r.ack(0.25, 0, 0).Rate, float64(l.Rate)*0.95/0.5+1e9)
	near(t, "the link's rate is the most", r.ack(0.25, 0, 0).Rate, 100e9)
}

func TestHPCCAnswersOnceARound(t *testing.T) {
	r := newReporter(t, "hpcc:increase=1G,eta=0.5")
	near(t, "the first ACK", r.ack(1, 0, 3*mtu).Rate, 51e9)
	for range 4 { // What was in flight, and the first packet since.
		near(t, "a later one", r.ack(1, 0, 3*mtu).Rate, 26.5e9)
	}
	near(t, "the next round", r.ack(1, 0, 3*mtu).Rate, 14.25e9)
}

func TestHPCCAddsBeforeItMultiplies(t *testing.T) {
	r := newReporter(t, "hpcc:increase=1G,eta=0.75,max-stage=2")
	near(t, "overload", r.ack(3, 0, 0).Rate, 26e9)
	for _, want := range []float64{27e9, 28e9, 28e9*1.5 + 1e9} {
		near(t, "half idle", r.ack(0.5, 0, 0).Rate, want)
	}
}
