package transport

import (
	"math/bits"

	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/wire"
)

// Arrivals extends a [Responder] to requests that may come in any order.
type Arrivals struct {
	// near has a bit for each of the 64 PSNs from the expected one, and far for each after those.
	near uint64
	far  fifo.Queue[bool]
	// unreported is what has come since the last ACK.
	unreported wire.SACK
}

// Has reports whether a request has come before.
func (a *Arrivals) Has(r *Responder, psn wire.PSN) bool {
	ahead := psn.Sub(r.expected)
	if ahead < 64 {
		return ahead < 0 || a.near&(1<<ahead) != 0
	}
	return ahead-64 < a.far.Len() && *a.far.At(ahead - 64)
}

// Add notes a new request, and moves the expected PSN past all that has come.
func (a *Arrivals) Add(r *Responder, psn wire.PSN) {
	if ahead := psn.Sub(r.expected); ahead < 64 {
		a.near |= 1 << ahead
	} else {
		for a.far.Len() <= ahead-64 {
			a.far.Push(false)
		}
		*a.far.At(ahead - 64) = true
	}
	for a.near&1 != 0 {
		r.Executed(wire.WriteOnly, 1)
		if a.near >>= 1; a.far.Len() > 0 && *a.far.Pop() {
			a.near |= 1 << 63
		}
	}
}

// Note adds a request to those that the next ACK reports. It returns false if
// one SACK cannot hold them all: the others must then be reported first.
func (a *Arrivals) Note(psn wire.PSN) bool {
	s := &a.unreported
	switch ahead := psn.Sub(s.Base); {
	case s.Bits == 0:
		s.Base, s.Bits = psn, 1
	case ahead >= 64 || -ahead > bits.LeadingZeros64(s.Bits):
		return false
	case ahead < 0:
		s.Base, s.Bits = psn, s.Bits<<-ahead|1
	default:
		s.Bits |= 1 << ahead
	}
	return true
}

// Report returns the SACK of all that has been noted, and starts the next.
func (a *Arrivals) Report(prompt wire.PSN) wire.SACK {
	s := a.unreported
	s.Prompt, a.unreported = prompt, wire.SACK{}
	return s
}
