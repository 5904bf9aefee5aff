package congestion

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/topology"
)

func init() { register("becn", newBECN) }

// InfiniBand's congestion control is annex A10 of its specification. A switch
// sets FECN, the receiver returns BECN, and the sender moves down a table of
// delays between its packets. A timer moves it back up.
type becnSettings struct {
	increase, limit int
	step            float64
	timer           event.Time
}

func newBECN(p *param.Set, longest Path) Algorithm {
	// The specification gives no values. With these, a flow's index settles where
	// one of its packets is marked each timer period, whatever the number of flows.
	s := &becnSettings{
		increase: p.Int("ccti-increase", 1, 1, 255, "the entries of the table that a BECN moves down"),
		limit:    p.Int("ccti-limit", 1023, 1, 1<<16-1, "the table's last entry"),
		step:     p.Number("cct-step", 0.125, 0.001, 100, "the delay that each entry adds, in packet times"),
		timer:    p.Time("ccti-timer", 4*longest.RTT, event.Nanosecond, "how often the sender moves one entry back"),
	}
	return Algorithm{Notifies: true, Marking: marking(p, 4*mtu, 32*mtu, 0.25), Start: func(path Path) Control {
		return &becn{becnSettings: s, link: path.Rate}
	}}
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
	return Limit{Rate: topology.Rate(float64(b.link) / (1 + b.step*float64(b.index)))}
}

func (b *becn) relax(now event.Time) {
	ticks := (now - b.ticked) / b.timer
	b.index, b.ticked = max(0, b.index-int(ticks)), b.ticked+ticks*b.timer
}
