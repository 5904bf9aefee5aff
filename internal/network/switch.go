package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// maxHops ends a packet that bad tables send round in circles, as a time to live does.
const maxHops = 255

// Switch forwards packets. One waits in the queue of its output port, but on a
// lossless network it counts against the link that it came by until it has
// left: so a full output stops those links, and all that waits behind on them.
type Switch struct {
	net     *Network
	ports   []Port
	latency event.Time
	pooled  wire.Bytes // in the shared buffer
	salt    uint64     // of its hash

	// Table is the linear forwarding table.
	Table routing.Table
	// Lanes chooses the lane of each hop. If it is nil, a packet keeps its lane.
	Lanes routing.Lanes
	// NextHops are the ports that the network's [Chooser] picks from.
	NextHops routing.NextHops

	portsDown int
	ID        topology.NodeID
}

// Port returns one of the switch's ports.
func (s *Switch) Port(num topology.PortNum) *Port { return &s.ports[num-1] }

// switchArrival is a packet that a switch can forward: its head has come in, or under store and forward its tail.
type switchArrival Packet

func (a *switchArrival) Fire() {
	pkt := (*Packet)(a)
	s := pkt.sw
	n := s.net
	if n.FlowControl == PFC && pkt.holds != nil {
		if why := s.chargeInput(pkt); why.Failed() {
			pkt.to.drop(pkt, why)
			return
		}
	}
	out, why := s.route(pkt)
	if why.Failed() {
		pkt.to.drop(pkt, why)
		return
	}
	if s.Lanes != nil && pkt.VL != expressLane {
		pkt.VL = s.Lanes.VL(s.ID, pkt.to.ID.Num, out.ID.Num, pkt.SL)
	}
	if pkt.VL == expressLane {
		out.forwardExpress(pkt)
		return
	}

	l := out.lane(pkt.VL)
	n.Depths.add(l.queued)
	if n.FlowControl > PFC && !s.admit(pkt, out, l) {
		return
	}
	if now := n.Clock.Now(); out.free(now) && l.clear(pkt, n, now) {
		out.transmit(pkt, l, now) // There is nothing to arbitrate.
		return
	}
	l.enqueue(pkt)
	out.peak = max(out.peak, l.queued)
	out.waiting |= 1 << pkt.VL
	out.arbitrate()
}

func (s *Switch) route(pkt *Packet) (*Port, incident.Cause) {
	if pkt.hops++; pkt.hops == maxHops {
		return nil, incident.Because(incident.Looping, pkt.DLID, maxHops)
	}
	var num topology.PortNum
	if ports := s.NextHops.Of(pkt.DLID); len(ports) > 0 {
		if s.portsDown > 0 {
			ports = s.working(ports)
		}
		if num = ports[0]; len(ports) > 1 {
			num = s.net.Chooser.Choose(s, pkt, ports)
		}
	} else {
		num = s.Static(pkt.DLID)
	}
	if num == 0 || int(num) > len(s.ports) { // port 0, the switch itself, has no QP for data
		return nil, incident.Because(incident.NoRoute, pkt.DLID, 0)
	}
	return s.Port(num), incident.Cause{}
}

// Static returns the port that the table gives for a LID.
func (s *Switch) Static(lid wire.LID) topology.PortNum {
	if int(lid) >= len(s.Table) {
		return routing.NoRoute
	}
	return s.Table[lid]
}

// working leaves out the ports whose links are down, unless all are. A switch
// knows that of its own links long before it is given new routes.
func (s *Switch) working(ports []topology.PortNum) []topology.PortNum {
	up := s.net.scratch[:0]
	for _, num := range ports {
		if !s.Port(num).down {
			up = append(up, num)
		}
	}
	if len(up) == 0 {
		return ports
	}
	return up
}

// admit reports whether the output of a lossy switch has room. If not, it trims or drops the packet.
func (s *Switch) admit(pkt *Packet, out *Port, l *lane) bool {
	n := s.net
	limit := n.QueueLimit
	if n.FlowControl == DropShared {
		limit = s.limit()
	}
	switch {
	case l.queued+pkt.bytes() <= limit:
		if n.FlowControl == DropShared {
			s.pooled += pkt.bytes()
			pkt.holds = l
		}
		return true
	case n.FlowControl == Trim:
		pkt.Marks |= wire.Trimmed
		pkt.VL, pkt.size, pkt.tail = expressLane, wire.TrimmedSize, 0
		out.Congestion.Trims++
		out.forwardExpress(pkt)
	default:
		out.drop(pkt, incident.Because(incident.BufferFull, l.queued, limit))
	}
	return false
}

// annotate has a packet that leaves by a lane carry news of its queue.
func (p *Port) annotate(pkt *Packet, l *lane, now event.Time) {
	n := p.net
	if m := &n.Marking; l.queued > m.Min && m.Max > 0 && pkt.Opcode != wire.Acknowledge && !l.victim() {
		if l.queued > m.Max || n.Rand.Float64()*float64(m.Max-m.Min) < m.Chance*float64(l.queued-m.Min) {
			pkt.Marks |= wire.Congested
			p.Congestion.Marks++
		}
	}
	if pkt.Marks.Has(wire.Recording) {
		pkt.record(wire.Hop{Picoseconds: int64(now), BitsPerSecond: int64(p.Rate()), Sent: wire.Bytes(p.Sent.Bytes), Queued: l.queued})
	}
}

// victim reports whether a lane's queue is due to a lack of credits, and so to
// congestion further on. InfiniBand marks only at the root (A10.2.1.1).
func (l *lane) victim() bool {
	p := l.port
	if p.net.FlowControl != Credits || p.far == nil {
		return false
	}
	l.collect(p.net.Clock.Now())
	return l.credits < maxFrame/blockSize
}
