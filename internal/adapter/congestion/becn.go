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
// delays between its packets. A timer moves it back up.

// Table is how a sender moves through its delays.
type Table struct {
	// Delays are the gaps after each packet, in times that the packet takes.
	Delays []float64
	// A BECN moves it Increase entries down, and each Timer one back, as far as Least.
	Increase, Least int
	Timer           event.Time
}

// Algorithm returns that of an adapter with this table, which answers every mark.
func (t *Table) Algorithm() Algorithm {
	return Algorithm{Notifies: true, Start: func(path Path) Control { return &becn{Table: t, link: path.Rate, index: t.Least} }}
}

// The specification gives no values. Here each entry is slower than the one
// before by the same share, and the rest follows from the time that a sender
// needs to see what it has done: a round trip, and a full buffer on the way.
//
// Every packet stays marked until the whole tree of full buffers has drained, long
// after the rates are low enough. If each were answered, senders would go to the
// table's end and leave the link idle. With two BECNs to a tick of the timer they
// slow down no faster than they recover, and so swing by a few entries.
func newBECN(p *param.Set, longest Path) Algorithm {
	const buffer = network.DefaultLaneBuffer
	step := p.Number("cct-step", 1.0/16, 1e-5, 1, "the share by which each entry of the table is slower than the one before")
	t := &Table{
		Increase: p.Int("ccti-increase", 1, 1, 255, "the entries that a BECN moves down"),
		Delays:   make([]float64, 1+p.Int("ccti-limit", 127, 1, 1<<16-1, "the table's last entry")),
		Timer:    p.Time("ccti-timer", longest.RTT+event.Transfer(buffer, longest.Rate), event.Nanosecond, "how often the sender moves one entry back"),
	}
	for i := range t.Delays {
		t.Delays[i] = math.Pow(1+step, float64(i)) - 1
	}
	a := t.Algorithm()
	a.NotifyEvery = p.Time("becn-interval", t.Timer/2, 0, "the least time between a QP's BECNs")
	// Marks are certain once a queue has a link's credits. Below that, chance picks the faster flows more often, which is what makes it fair.
	a.Marking = marking(p, buffer/4, buffer, 0.25)
	return a
}

type becn struct {
	*Table
	link   topology.Rate
	index  int
	ticked event.Time
}

func (b *becn) Observe(f *Feedback) {
	if f.Kind == Notified {
		b.relax(f.Now)
		b.index = min(b.index+b.Increase, len(b.Delays)-1)
	}
}

func (b *becn) Limit(now event.Time) Limit {
	if b.index == 0 && b.Delays[0] == 0 {
		return Limit{}
	}
	b.relax(now)
	return Limit{Rate: max(network.MinRate, topology.Rate(float64(b.link)/(1+b.Delays[b.index])))}
}

func (b *becn) relax(now event.Time) {
	ticks := (now - b.ticked) / b.Timer
	b.index, b.ticked = max(b.Least, b.index-int(max(0, ticks))), b.ticked+ticks*b.Timer
}
