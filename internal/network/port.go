package network

import (
	"math/bits"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Endpoint is the adapter behind a port.
type Endpoint interface {
	// Next returns the next packet for a lane, or nil. After nil it is not asked
	// again until it calls [Port.Request].
	Next(wire.VL) *Packet
	// Receive handles a packet, which is the network's again afterwards.
	Receive(*Packet)
}

// Port is one end of a link. The fields that every packet touches come first.
type Port struct {
	net       *Network
	peer      *Port   // nil without a cable
	sw        *Switch // nil on an adapter
	busyUntil event.Time
	latency   event.Time // of the cable
	byteTime  byteTime
	waiting   uint16  // by VL: lanes that may have something to send
	turn      wire.VL // the lane to try first
	scheduled bool    // idle is

	// LID is the first address of an adapter's port, which has 2 to the power of LMC.
	LID wire.LID
	LMC topology.LMC
	// Sent counts what has left through the port.
	Sent Traffic

	impairment *Impairment
	lanes      [DataLanes]*lane // made on first use
	idle       event.Event

	// Endpoint is nil on a switch.
	Endpoint Endpoint
	ID       topology.Port
	// Link is nil without a cable.
	Link *topology.Link
}

// Traffic counts packets, and their bytes from LRH to VCRC.
type Traffic struct{ Packets, Bytes uint64 }

// byteTime is how long a byte takes on a link, in 65,536ths of a picosecond.
type byteTime int64

func (t byteTime) of(bytes int32) event.Time { return event.Time(int64(bytes) * int64(t) >> 16) }

func (p *Port) init(n *Network, id topology.Port, sw *Switch) {
	p.net, p.ID, p.sw, p.idle.Handler = n, id, sw, p
}

func (p *Port) connect(peer *Port, link *topology.Link) {
	p.peer, p.Link, p.latency = peer, link, event.Span(link.Latency)
	p.byteTime = byteTime(8 * int64(event.Second) << 16 / int64(link.DataRate()))
}

func (p *Port) lane(vl wire.VL) *lane {
	l := p.lanes[vl]
	if l == nil {
		l = &lane{port: p, credits: laneCredits}
		l.wake.Handler = l
		p.lanes[vl] = l
	}
	return l
}

// Has reports whether a LID is one of the port's.
func (p *Port) Has(lid wire.LID) bool { return p.LID != 0 && lid>>p.LMC == p.LID>>p.LMC }

// PathBits returns the bits of a LID that tell the port's LIDs apart. Those of
// its SLID are all that an endpoint chooses: the port stamps the rest.
func (p *Port) PathBits(lid wire.LID) wire.LID { return lid & (1<<p.LMC - 1) }

// Request tells the port that its endpoint has packets for a lane. Like
// [Port.Send], it never calls back into the endpoint before it returns.
func (p *Port) Request(vl wire.VL) {
	p.waiting |= 1 << vl
	p.wakeWhenIdle()
}

// Send queues a packet of the endpoint's ahead of those that it has yet to make.
func (p *Port) Send(pkt *Packet) {
	p.admit(pkt)
	p.Request(pkt.VL)
}

func (p *Port) admit(pkt *Packet) {
	pkt.SLID, pkt.VL, pkt.size = p.LID|p.PathBits(pkt.SLID), LaneOf(pkt.SL), int32(pkt.Size())
	p.lane(pkt.VL).push(pkt)
}

func (p *Port) wakeWhenIdle() {
	if !p.scheduled {
		p.scheduled = true
		p.net.Clock.At(p.busyUntil, &p.idle)
	}
}

// Fire is the end of a transmission that others were waiting for.
func (p *Port) Fire() {
	p.scheduled = false
	p.arbitrate()
}

// arbitrate sends one packet if the link is free. Lanes take turns, and one
// without credits holds up no other.
func (p *Port) arbitrate() {
	now := p.net.Clock.Now()
	if p.busyUntil > now {
		p.wakeWhenIdle()
		return
	}
	for candidates := bits.RotateLeft16(p.waiting, -int(p.turn)); candidates != 0; candidates &= candidates - 1 {
		vl := (p.turn + wire.VL(bits.TrailingZeros16(candidates))) % 16
		if p.serve(vl, now) {
			p.turn = vl + 1
			if p.waiting != 0 {
				p.wakeWhenIdle()
			}
			return
		}
	}
}

// serve sends or drops the first packet of a lane, and reports whether it could.
func (p *Port) serve(vl wire.VL, now event.Time) bool {
	l := p.lane(vl)
	if l.head == nil && !p.pull(vl) {
		return false
	}
	switch {
	case p.sw == nil && p.Has(l.head.DLID):
		p.transmit(l.pop(), nil, p, now) // loopback: it never reaches the cable
	case p.peer == nil:
		p.drop(l.pop(), incident.Cause{Reason: incident.LinkDown})
	case l.spend(l.head, now):
		p.transmit(l.pop(), l, p.peer, now)
	default:
		return false
	}
	if l.head == nil && p.sw != nil {
		p.waiting &^= 1 << vl
	}
	return true
}

// pull asks the endpoint for a packet. An adapter makes each one only when the
// link can take it, so a posted gigabyte is not a gigabyte of queued packets.
func (p *Port) pull(vl wire.VL) bool {
	p.waiting &^= 1 << vl
	pkt := p.Endpoint.Next(vl)
	if pkt != nil {
		p.waiting |= 1 << vl
		p.admit(pkt)
	}
	return pkt != nil
}

// transmit puts a packet, which has spent the credits of lane l, on its way to a port.
func (p *Port) transmit(pkt *Packet, l *lane, to *Port, now event.Time) {
	// A packet that cuts through from a slower link cannot end before it has come in.
	end := max(now+p.byteTime.of(pkt.size), pkt.tail)
	p.busyUntil = end
	pkt.vacate(end)
	pkt.holds, pkt.to = l, to
	if p.sw == nil && p.net.Tap != nil {
		p.net.Tap(&pkt.Packet)
	}
	if l == nil {
		p.net.Clock.At(end, &pkt.arrival)
		return
	}

	p.Sent.Packets++
	p.Sent.Bytes += uint64(pkt.size)
	pkt.tail = end + p.latency
	arrival := pkt.tail
	if to.sw != nil {
		pkt.tail += to.sw.latency
		arrival = now + p.latency + to.sw.latency
	}
	if p.impairment != nil {
		p.impairment.apply(p, pkt, arrival)
		return
	}
	p.net.Clock.At(arrival, &pkt.arrival)
}

func (p *Port) receive(pkt *Packet) {
	if p.sw != nil {
		p.sw.forward(p, pkt)
		return
	}
	pkt.vacate(p.net.Clock.Now())
	p.Endpoint.Receive(pkt)
	p.net.Free(pkt)
}

func (p *Port) drop(pkt *Packet, why incident.Cause) {
	pkt.vacate(max(p.net.Clock.Now(), pkt.tail))
	p.net.Incidents.Add(incident.Record{Cause: why, Port: p.ID, Packet: &pkt.Packet})
	p.net.Free(pkt)
}
