package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/routing"
)

// Switch is a cut-through switch with buffers at its inputs. A packet waits in
// the queue of its output port, but keeps the credits of the link that it came
// by until it has left: so a full output pushes back on the links that feed it.
type Switch struct {
	// Table is the linear forwarding table.
	Table routing.Table
	// Lanes chooses the lane of each hop. If it is nil, a packet keeps its lane.
	Lanes routing.Lanes

	ports   []Port
	latency event.Time
}

func (s *Switch) forward(in *Port, pkt *Packet) {
	port := 0
	if int(pkt.DLID) < len(s.Table) {
		port = int(s.Table[pkt.DLID])
	}
	if port == 0 || port > len(s.ports) { // port 0, the switch itself, has no QP for data
		in.drop(pkt, incident.Because(incident.NoRoute, pkt.DLID, 0))
		return
	}
	out := &s.ports[port-1]
	if s.Lanes != nil {
		pkt.VL = s.Lanes.VL(in.ID.Node, in.ID.Num, out.ID.Num, pkt.SL)
	}
	l, now := out.lane(pkt.VL), in.net.Clock.Now()
	if out.waiting == 0 && out.busyUntil <= now && out.peer != nil && l.spend(pkt, now) {
		out.transmit(pkt, l, out.peer, now) // There is nothing to arbitrate.
		return
	}
	l.push(pkt)
	out.waiting |= 1 << pkt.VL
	out.arbitrate()
}
