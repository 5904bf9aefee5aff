package network

import (
	"math/bits"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
)

// free reports whether a packet could go at once.
func (p *Port) free(now event.Time) bool { return p.waiting == 0 && p.busyUntil <= now && !p.down }

func (p *Port) wakeWhenIdle() {
	if !p.scheduled {
		p.scheduled = true
		p.net.Clock.At(p.busyUntil, (*linkIdle)(p))
	}
}

// linkIdle is the end of a transmission that others were waiting for.
type linkIdle Port

func (p *linkIdle) Fire() {
	p.scheduled = false
	(*Port)(p).arbitrate()
}

// arbitrate sends one packet if the link is free. A lane that flow control has stopped holds up no other.
func (p *Port) arbitrate() {
	now := p.net.Clock.Now()
	if p.busyUntil > now {
		p.wakeWhenIdle()
		return
	}
	var served bool
	if p.waiting == 1 {
		served = p.serve(&p.first, now) > 0
	} else {
		served = p.serveAny(now)
	}
	if served && p.waiting != 0 {
		p.wakeWhenIdle()
	}
}

func (p *Port) serveAny(now event.Time) bool {
	const express = 1 << expressLane
	// The express lane gets half the link at most, or the headers trimmed in a large incast would let no data through.
	if p.waiting&express != 0 && p.expressRun < maxFrame {
		p.serveExpress(now)
		return true
	}
	p.expressRun = 0
	high := p.net.Arbitration.High
	if p.takeTurns(uint8(p.waiting)&high, now) || p.takeTurns(uint8(p.waiting)&^high, now) {
		return true
	}
	if p.waiting&express == 0 {
		return false
	}
	p.serveExpress(now)
	return true
}

// takeTurns serves the first of some lanes that can send, by weighted round robin.
func (p *Port) takeTurns(lanes uint8, now event.Time) bool {
	for lanes = bits.RotateLeft8(lanes, -int(p.turn)); lanes != 0; lanes &= lanes - 1 {
		vl := (p.turn + wire.VL(bits.TrailingZeros8(lanes))) % DataLanes
		size := p.serve(p.lane(vl), now)
		if size == 0 {
			continue
		}
		if vl != p.turn {
			p.turn, p.turnUsed = vl, 0
		}
		if p.turnUsed += size; wire.Bytes(p.turnUsed) >= p.net.Arbitration.Weights[vl] {
			p.turn, p.turnUsed = (vl+1)%DataLanes, 0
		}
		return true
	}
	return false
}

// serve sends or drops the first packet of a lane. It returns its size, or 0 if it could not.
func (p *Port) serve(l *lane, now event.Time) int32 {
	if l.head == nil && !p.pull(l) {
		return 0
	}
	size := l.head.size
	switch {
	case p.sw == nil && p.Has(l.head.DLID):
		p.loopBack(l.dequeue(), now)
	case p.down:
		p.drop(l.dequeue(), incident.Cause{Reason: incident.LinkDown})
	case l.clear(l.head, p.net, now):
		p.transmit(l.dequeue(), l, now)
	case l.discarding:
		p.drop(l.dequeue(), incident.Cause{Reason: incident.PauseWatchdog})
	default:
		return 0
	}
	if l.head == nil && p.sw != nil {
		p.waiting &^= 1 << l.vl
	}
	return size
}

func (p *Port) forwardExpress(pkt *Packet) {
	if now := p.net.Clock.Now(); p.free(now) {
		p.transmit(pkt, nil, now)
		return
	}
	p.express.push(pkt)
	p.waiting |= 1 << expressLane
	p.arbitrate()
}

func (p *Port) serveExpress(now event.Time) {
	pkt := p.express.pop()
	p.expressRun += pkt.size
	if p.express.head == nil {
		p.waiting, p.expressRun = p.waiting&^(1<<expressLane), 0
	}
	switch {
	case p.sw == nil && p.Has(pkt.DLID):
		p.loopBack(pkt, now)
	case p.down:
		p.drop(pkt, incident.Cause{Reason: incident.LinkDown})
	default:
		p.transmit(pkt, nil, now)
	}
}
