package adapter

import "github.com/ibfab/ibfab/internal/event"

// Spent is where a QP's time went, from its first packet to the end of its last.
type Spent struct {
	// First is when the first packet left, and Last when the last had.
	First, Last event.Time
	// Sending is the time that its packets took of the link, without those sent again.
	Sending event.Time
	// InAdapter is the wait for later messages to pass the pipeline.
	InAdapter event.Time
	// Throttled is the wait for congestion control or the receiver's credit.
	Throttled event.Time
	// Blocked is the wait for the link: other QPs had it, or flow control stopped it.
	Blocked event.Time
	// Recovering is the wait for news of a loss, and the resending.
	Recovering event.Time

	Packets, Resent uint64
}

// Spent returns the account of a QP under a policy.
func (qp *QP) Spent() Spent {
	m := &qp.flow.meter
	return Spent{
		First: m.first, Last: m.linkFree, Sending: m.sending, Packets: m.packets, Resent: m.resent,
		InAdapter: m.waited[inAdapter], Throttled: m.waited[throttled], Blocked: m.waited[blocked], Recovering: m.waited[recovering],
	}
}

// holdUp is why a QP did not send.
type holdUp uint8

const (
	blocked holdUp = iota
	inAdapter
	throttled
	recovering
	holdUps
)

// meter charges each silence between two packets to whatever last held the QP up.
type meter struct {
	linkFree, sending event.Time
	packets           uint64
	held              holdUp
	waited            [holdUps]event.Time
	first             event.Time
	resent            uint64
}

func (m *meter) hold(why holdUp) { m.held = why }

func (m *meter) send(now, duration event.Time, again bool) {
	if m.packets == 0 {
		m.first = now
	} else {
		m.waited[m.held] += now - m.linkFree
	}
	m.packets++
	m.linkFree, m.held = now+duration, blocked
	if again {
		m.resent++
		m.waited[recovering] += duration
	} else {
		m.sending += duration
	}
}
