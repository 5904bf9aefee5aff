package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
)

// depth returns what a switch's port has yet to send of a lane, with the rest of the packet that is on the link.
func (p *Port) depth(l *lane, now event.Time) wire.Bytes {
	return l.queued + wire.Bytes(float32(max(0, p.busyUntil-now))*p.bytesPerTime)
}

// annotate has a packet that is about to leave by a lane carry news of its queue.
func (p *Port) annotate(pkt *Packet, l *lane, start event.Time) {
	n := p.net
	if m := &n.Marking; m.Max > 0 {
		if depth := p.depth(l, n.Clock.Now()); depth > m.Min && pkt.Opcode != wire.Acknowledge && !l.victim() &&
			(depth > m.Max || n.Rand.Float64()*float64(m.Max-m.Min) < m.Chance*float64(depth-m.Min)) {
			pkt.Marks |= wire.Congested
			p.Congestion.Marks++
		}
	}
	if pkt.Marks.Has(wire.Recording) {
		pkt.record(wire.Hop{Picoseconds: int64(start), BitsPerSecond: int64(p.Rate()), Sent: wire.Bytes(p.Sent.Bytes), Queued: l.queued})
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
