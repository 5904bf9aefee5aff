package congestion

import (
	"math"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/topology"
)

func init() { register("becn", newBECN) }

// InfiniBand's congestion control is annex A10 of its specification. A switch
// sets FECN, the receiver returns BECN, and the sender moves down a table of
// delays between its packets. A timer moves it back up. In this table each
// entry is slower than the one before by the same share.
type becnSettings struct {
	increase, limit int
	step            float64
	timer           event.Time
}

// The specification gives no values, so these follow from the time that a sender
// needs to see what it has done: a round trip, and a full buffer on the way.
//
// Every packet stays marked until the whole tree of full buffers has drained, long
// after the rates are low enough. If each were answered, senders would go to the
// table's end and leave the link idle. With two BECNs to a tick of the timer they
// slow down no faster than they recover, and so swing by a few entries.
func newBECN(p *param.Set, longest Path) Algorithm {
	const buffer = network.DefaultLaneBuffer
	s := &becnSettings{
		step:     p.Number("cct-step", 1.0/16, 1e-5, 1, "the share by which each entry of the table is slower than the one before"),
		increase: p.Int("ccti-increase", 1, 1, 255, "the entries that a BECN moves down"),
		limit:    p.Int("ccti-limit", 127, 1, 1<<16-1, "the table's last entry"),
		timer:    p.Time("ccti-timer", longest.RTT+event.Transfer(buffer, longest.Rate), event.Nanosecond, "how often the sender moves one entry back"),
	}
	return Algorithm{
		Notifies:    true,
		NotifyEvery: p.Time("becn-interval", s.timer/2, 0, "the least time between a QP's BECNs"),
		// Marks are certain once a queue has a link's credits. Below that, chance picks the faster flows more often, which is what makes it fair.
		Marking: marking(p, buffer/4, buffer, 0.25),
		Start:   func(path Path) Control { return &becn{becnSettings: s, link: path.Rate} },
	}
}

type becn struct {
	*becnSettings
	link   topology.Rate
	index  int
	ticked event.Time
}

func (b *becn) Observe(f *Feedback) {
	if f.Kind == Notified {
		b.relax(f.Now)
		b.index = min(b.index+b.increase, b.limit)
	}
}

func (b *becn) Limit(now event.Time) Limit {
	if b.index == 0 {
		return Limit{}
	}
	b.relax(now)
	return Limit{Rate: max(network.MinRate, topology.Rate(float64(b.link)/math.Pow(1+b.step, float64(b.index))))}
}

func (b *becn) relax(now event.Time) {
	ticks := (now - b.ticked) / b.timer
	b.index, b.ticked = max(0, b.index-int(ticks)), b.ticked+ticks*b.timer
}
