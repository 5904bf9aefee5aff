package network

import "github.com/ibfab/ibfab/internal/prefetch"

// These are the events' [event.Warmer] methods: each follows what its Fire will touch.

func (a *switchArrival) Warm(step int) bool {
	pkt := (*Packet)(a)
	if step > 0 {
		pkt.holds.warmRefunds()
		if out := &pkt.sw.Port(pkt.exit).first; out.head != nil {
			prefetch.Lines(out.tail, 1)
		} else if out.returning.Len() > 0 {
			prefetch.Lines(out.returning.At(0), 1)
		}
		return false
	}
	s := pkt.sw
	if !s.net.guesses {
		return false
	}
	if pkt.exit = s.exit(pkt); pkt.exit == 0 {
		return false
	}
	out := s.Port(pkt.exit)
	if s.net.FlowControl > PFC {
		prefetch.Lines(out, 2)
		return false
	}
	prefetch.Between(&out.net, &out.Endpoint)
	pkt.warmHold()
	return true
}

func (pkt *Packet) warmHold() {
	if pkt.holds != nil {
		prefetch.Between(&pkt.holds.credits, &pkt.holds.port)
	}
}

// warmRefunds prefetches where the next refund to a lane goes. The lane may be nil.
func (l *lane) warmRefunds() {
	if l != nil && l.returning.Len() > 0 {
		prefetch.Lines(l.returning.At(l.returning.Len()-1), 1)
	}
}

func (l *creditArrival) Warm(step int) bool {
	if step == 0 {
		prefetch.Value(l)
		return true
	}
	if step == 1 {
		prefetch.Lines(l.port, 1)
		prefetch.Lines(l.returning.At(0), 1)
		return true
	}
	return (*linkIdle)(l.port).Warm(step - 1)
}

func (i *linkIdle) Warm(step int) bool {
	p := (*Port)(i)
	lossless := p.net.FlowControl <= PFC
	if step == 0 {
		if prefetch.Lines(&p.Sent, 1); lossless || !p.onSwitch {
			prefetch.Between(&p.first.returning, &p.turnUsed)
		}
		return true
	}
	switch head := p.first.head; {
	case p.express.head != nil:
		prefetch.Lines(p.express.head, 1)
		return false
	case head == nil:
		return !p.onSwitch && p.Endpoint.Warm(nil, step-1)
	case step == 1:
		prefetch.Lines(head, 1)
		return lossless && p.onSwitch
	case step == 2:
		head.warmHold()
		return p.net.FlowControl == Credits
	default:
		head.holds.warmRefunds()
		return false
	}
}

func (a *adapterArrival) Warm(step int) bool {
	pkt := (*Packet)(a)
	if to := pkt.to; step == 0 && to != nil {
		prefetch.Between(&to.Endpoint, &to.turnUsed)
		prefetch.Lines(to, 1)
		prefetch.Value(pkt)
		pkt.warmHold()
		return true
	}
	if step == 1 {
		pkt.holds.warmRefunds()
	}
	return pkt.to.Endpoint.Warm(pkt, step-1)
}
