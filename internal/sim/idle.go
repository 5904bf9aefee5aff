package sim

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/adapter/timing"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
)

// These are the closed forms of an idle network. Slowdowns are measured against them.

// frame returns what a packet takes of a link.
func (m *model) frame(op wire.Opcode, payload wire.Bytes) wire.Bytes {
	p := wire.Packet{Opcode: op, Len: int32(payload)}
	if m.policy.Unordered && op == wire.WriteMiddle {
		p.Opcode = wire.WriteOnly
	}
	if m.policy.Telemetry {
		p.Marks = wire.Recording
	}
	return wire.Bytes(m.config.Framing.Size(&p))
}

// roundTrip returns the time from the first bit of a packet to the last of its ACK.
func (m *model) roundTrip(s *site, out, back network.Route) event.Time {
	return m.wireTime(out, back, wire.Bytes(m.mtu.Bytes())) + s.profile.Overhead(0).Turnaround
}

func (m *model) wireTime(out, back network.Route, payload wire.Bytes) event.Time {
	stored := m.config.StoreAndForward
	return out.Latency(m.frame(wire.WriteOnly, payload), stored) + back.Latency(m.frame(wire.Acknowledge, 0), stored)
}

// idleWrite is the time of a write that meets no other.
type idleWrite struct {
	timing.Overhead
	sending event.Time // at the rate of the route
	path    event.Time // from then until its ACK is back, less the far adapter's part
}

func (w idleWrite) total() event.Time {
	return w.Issue + w.sending + w.path + w.Turnaround + w.Complete
}

func (m *model) idleWrite(s *site, out, back network.Route, size wire.Bytes) idleWrite {
	mtu := wire.Bytes(m.mtu.Bytes())
	first := min(size, mtu)
	rest := size - first
	head := m.frame(wire.WriteOnly, first)
	total := head + rest/mtu*m.frame(wire.WriteMiddle, mtu) + (size-1)/adapter.MaxMessage*(head-m.frame(wire.WriteMiddle, first))
	if rest%mtu > 0 {
		total += m.frame(wire.WriteMiddle, rest%mtu)
	}
	return idleWrite{
		Overhead: s.profile.Overhead(first),
		sending:  event.Transfer(total, out.Rate()),
		path:     m.wireTime(out, back, first) - event.Transfer(head, out.Rate()),
	}
}
