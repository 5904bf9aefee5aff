package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Port is one end of a link. It fills a whole number of cache lines, and the
// fields that every packet touches come first.
type Port struct {
	net       *Network
	peer      *Port   // nil without a cable
	sw        *Switch // nil on an adapter
	far       *Switch // the peer's
	busyUntil event.Time
	latency   event.Time // of the cable
	byteTime  byteTime
	busTime   byteTime // of the host's bus at either end, if that is what limits the link
	waiting   uint16   // by VL: lanes that may have something to send
	turn      wire.VL  // the lane to try first
	scheduled bool     // the end of its transmission is
	down      bool     // it has no cable, or the link has failed
	impaired  bool
	// LID is the first address of an adapter's port, which has 2 to the power of LMC.
	LID wire.LID

	// Sent counts what has left through the port.
	Sent  Traffic
	peak  wire.Bytes
	first lane
	// Endpoint is nil on a switch.
	Endpoint Endpoint
	LMC      topology.LMC
	stalled  bool

	turnUsed   int32 // bytes that the lane in turn has sent
	expressRun int32 // bytes of the express lane since data last went
	express    queue
	others     *[DataLanes - 1]lane // made on first use
	impairment *Impairment

	Congestion Congestion
	ID         topology.Port
	// Link is nil without a cable.
	Link *topology.Link
	_    [8]byte
}

// Traffic counts packets, and the bytes that they take of a link: on InfiniBand, from LRH to VCRC.
type Traffic struct{ Packets, Bytes uint64 }

// byteTime is how long a byte takes, in 4,096ths of a picosecond.
type byteTime uint32

const byteTimeShift = 12

// MinRate is the slowest that a link can be.
const MinRate topology.Rate = 10e6

func byteTimeAt(r topology.Rate) byteTime {
	return byteTime((8*int64(event.Second)<<byteTimeShift + int64(r)/2) / int64(r))
}

func (t byteTime) rate() topology.Rate {
	return topology.Rate(8 * int64(event.Second) << byteTimeShift / int64(t))
}

func (t byteTime) of(bytes int32) event.Time {
	return event.Time(int64(bytes) * int64(t) >> byteTimeShift)
}

func (t byteTime) bytesIn(span event.Time) wire.Bytes {
	return wire.Bytes(span << byteTimeShift / event.Time(t))
}

func (p *Port) connect(peer *Port, link *topology.Link) {
	p.peer, p.far, p.Link, p.down = peer, peer.sw, link, false
	p.latency, p.byteTime = event.Span(link.Latency), byteTimeAt(link.DataRate())
}

// Peer returns the other end of the cable, or nil.
func (p *Port) Peer() *Port { return p.peer }

// Rate returns what a cabled port's link carries now.
func (p *Port) Rate() topology.Rate { return p.byteTime.rate() }

func (p *Port) lane(vl wire.VL) *lane {
	if vl == 0 {
		return &p.first
	}
	if p.others == nil {
		p.addLanes()
	}
	return &p.others[vl-1]
}

func (p *Port) addLanes() {
	p.others = new([DataLanes - 1]lane)
	for i := range p.others {
		p.others[i] = p.newLane(wire.VL(i + 1))
	}
}

func (p *Port) newLane(vl wire.VL) lane {
	return lane{port: p, vl: vl, credits: blocks(p.net.LaneBuffer / blockSize)}
}

// lanes yields the lanes that may have been used.
func (p *Port) lanes(yield func(*lane) bool) {
	for vl := range wire.VL(DataLanes) {
		if vl > 0 && p.others == nil || !yield(p.lane(vl)) {
			return
		}
	}
}

// transmit puts a packet on the link. Its lane has cleared it, or is nil for the express lane.
func (p *Port) transmit(pkt *Packet, l *lane, now event.Time) {
	n := p.net
	// A packet that cuts through from a slower link cannot end before it has come in.
	end := max(now+p.byteTime.of(pkt.size), pkt.tail)
	p.busyUntil = end
	n.vacate(pkt, end)
	if l != nil {
		p.busyUntil = max(end, now+p.busTime.of(pkt.size))
		if p.sw != nil {
			p.annotate(pkt, l, now)
		}
		if n.FlowControl == Credits || n.FlowControl == PFC && p.far != nil {
			pkt.holds = l
		}
	}
	if p.sw == nil {
		n.tap(pkt)
	}
	p.Sent.Packets++
	p.Sent.Bytes += uint64(pkt.size)

	pkt.to, pkt.sw, pkt.tail = p.peer, p.far, end+p.latency
	arrival := pkt.tail
	if p.far != nil {
		pkt.tail += p.far.latency
		if arrival = pkt.tail; !n.StoreAndForward {
			arrival = now + p.latency + p.far.latency
		}
	}
	if p.impaired {
		p.impairment.apply(p, pkt, arrival)
		return
	}
	n.deliver(pkt, arrival)
}

func (n *Network) deliver(pkt *Packet, at event.Time) {
	if pkt.sw != nil {
		n.Clock.At(at, (*switchArrival)(pkt))
	} else {
		n.Clock.At(at, (*adapterArrival)(pkt))
	}
}

func (p *Port) drop(pkt *Packet, why incident.Cause) {
	n := p.net
	n.vacate(pkt, max(n.Clock.Now(), pkt.tail))
	n.Incidents.Add(incident.Record{Cause: why, Port: p.ID, Packet: &pkt.Packet})
	n.Free(pkt)
}
