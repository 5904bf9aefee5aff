package transport

import "github.com/ibfab/ibfab/internal/wire"

// Responder keeps the order of incoming requests.
type Responder struct {
	expected wire.PSN
	msn      wire.MSN
	message  wire.Traits // IsSend or IsWrite while a message is in progress
	nakSent  bool
}

// NewResponder returns a responder that expects a PSN first.
func NewResponder(first wire.PSN) Responder { return Responder{expected: first} }

// Expected returns the PSN of the next new request.
func (r *Responder) Expected() wire.PSN { return r.expected }

// MSN returns the number of messages completed.
func (r *Responder) MSN() wire.MSN { return r.msn }

// Verdict is what to do with a request.
type Verdict uint8

// The verdicts.
const (
	Execute     Verdict = iota // and then call Executed or NotReady
	Duplicate                  // answer again, without executing
	NakSequence                // ask for the expected PSN
	Drop
	Invalid // in order, but the opcode cannot come here
)

func (v Verdict) String() string {
	return [...]string{"execute", "duplicate", "nak-sequence", "drop", "invalid"}[v]
}

// Reliable judges a request of the RC service.
func (r *Responder) Reliable(psn wire.PSN, op wire.Opcode) Verdict {
	switch ahead := psn.Sub(r.expected); {
	case ahead == 0 && r.continues(op):
		return Execute
	case ahead == 0:
		return Invalid
	case ahead < 0:
		return Duplicate
	case r.nakSent: // One NAK a gap: each further one would restart the resend.
		return Drop
	default:
		r.nakSent = true
		return NakSequence
	}
}

// Missed judges a request that came without its payload, and reports whether to send a sequence NAK.
// The expected one always gets one, since it may be the resend that the last NAK asked for.
func (r *Responder) Missed(psn wire.PSN) bool {
	ahead := psn.Sub(r.expected)
	nak := ahead == 0 || ahead > 0 && !r.nakSent
	r.nakSent = r.nakSent || nak
	return nak
}

// Unreliable judges a request of the UC service, where a gap costs the message
// that it falls in, and any first packet is a fresh start (9.8.2).
func (r *Responder) Unreliable(psn wire.PSN, op wire.Opcode) Verdict {
	switch {
	case op.Traits().Has(wire.Starts):
		r.expected = psn
		return Execute
	case psn == r.expected && r.continues(op):
		return Execute
	default:
		r.Abandon()
		return Drop
	}
}

func (r *Responder) continues(op wire.Opcode) bool {
	if t := op.Traits(); !t.Has(wire.Starts) {
		return t.Has(r.message)
	}
	return r.message == 0
}

// Executed moves past a request that took n PSNs.
func (r *Responder) Executed(op wire.Opcode, n int) {
	r.expected, r.nakSent = r.expected.Add(n), false
	r.message = op.Traits() & (wire.IsSend | wire.IsWrite)
	if op.Traits().Has(wire.Ends) {
		r.message, r.msn = 0, r.msn.Next()
	}
}

// NotReady notes an RNR NAK: what follows is dropped in silence until the request comes again.
func (r *Responder) NotReady() { r.nakSent = true }

// Abandon forgets the message in progress.
func (r *Responder) Abandon() { r.message = 0 }
