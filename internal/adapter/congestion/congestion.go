// Package congestion holds the congestion controls, one a file. A control sees
// feedback and sets limits; the adapter does the sending.
package congestion

import (
	"maps"
	"slices"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Control governs the sending of one QP. It has no timers of its own: it is
// asked before every packet, and works out then what they would have done.
type Control interface {
	Observe(*Feedback)
	Limit(now event.Time) Limit
}

// Limit is what a QP may send. Zero is no limit.
type Limit struct {
	Window wire.Bytes // in flight; one packet may always go
	Rate   topology.Rate
}

// Feedback is what a sender has learnt. Bytes include headers.
type Feedback struct {
	Kind Kind
	Now  event.Time
	// Bytes are those newly acknowledged or lost, and InFlight those that remain.
	Bytes, InFlight wire.Bytes
	// RTT is that of the packet that caused an ACK, or zero if it is not known.
	RTT    event.Time
	Marked bool
	// Hops is the telemetry on an ACK. It is valid only during the call.
	Hops []wire.Hop
}

// Kind is a kind of feedback.
type Kind uint8

// The kinds.
const (
	Acked    Kind = iota
	Notified      // by a CNP or a BECN
	Trimmed
	Lost // by a sequence NAK or a time-out
)

// Path is a way through the network while it is idle.
type Path struct {
	Rate topology.Rate // of the sender's link
	RTT  event.Time
}

// BDP returns the bytes that fill the path.
func (p Path) BDP() wire.Bytes { return wire.Bytes(bytesIn(p.RTT, p.Rate)) }

func bytesIn(t event.Time, r topology.Rate) float64 {
	return float64(r) / 8 * float64(t) / float64(event.Second)
}

// Algorithm is a congestion control with its parameters, and what it needs of the network.
type Algorithm struct {
	// Start returns the control of a QP. It is nil if there is none.
	Start   func(Path) Control
	Marking network.Marking
	// Notifies has a receiver answer marks with CNPs, at most one each
	// NotifyEvery. Otherwise it acknowledges a marked packet at once, and echoes the mark.
	Notifies    bool
	NotifyEvery event.Time
	// AckEvery is the bytes after which an ACK is due, unless the transport may choose.
	AckEvery  wire.Bytes
	Telemetry bool
}

// Maker reads an algorithm's parameters, whose defaults may follow from the fabric's longest path.
type Maker func(p *param.Set, longest Path) Algorithm

var makers = map[string]Maker{"none": func(*param.Set, Path) Algorithm { return Algorithm{} }}

// register is called from the init function of each algorithm's file.
func register(name string, m Maker) { makers[name] = m }

// Names returns the algorithms, in order.
func Names() []string { return slices.Sorted(maps.Keys(makers)) }

// Named returns the algorithm that has one of [Names].
func Named(name string) Maker { return makers[name] }

// marking reads the switches' thresholds.
func marking(p *param.Set, from, to wire.Bytes, chance float64) network.Marking {
	m := network.Marking{
		Min:    p.Bytes("mark-min", from, 0, wire.GiB, "the queue at which marking begins"),
		Max:    p.Bytes("mark-max", to, 1, wire.GiB, "the queue above which every packet is marked"),
		Chance: p.Number("mark-chance", chance, 0, 1, "the chance of a mark at mark-max"),
	}
	if m.Min > m.Max {
		p.Fail("mark-min is above mark-max, %s; give both", param.FormatBytes(m.Max))
	}
	return m
}

// mtu is the payload of a full packet.
const mtu = 4096
