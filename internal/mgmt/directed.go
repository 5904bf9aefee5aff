package mgmt

import (
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// follow takes a directed SMP one step on from this node, and reports whether
// it has arrived (14.2.2). By is the port that it came in by, or nil if it starts here.
//
// Its path may begin and end with a part that is routed by LID.
func (p *Port) follow(r mad.Route, by *network.Port) (arrived bool) {
	hop, hops := r.Pointer(), r.Hops()
	if hops > mad.MaxHops || hop > hops+1 {
		return p.stray(r)
	}
	if r.Returning() {
		switch hop {
		case 0:
			return true
		case 1:
			r.SetPointer(0)
			return p.leavePath(r, r.SLID(), by)
		}
		r.SetPointer(hop - 1)
		return p.pass(r, r.Back(hop-1), by)
	}

	if hop > hops {
		return true
	}
	if hop > 0 && by != nil {
		r.SetBack(hop, by.ID.Num)
	}
	if r.SetPointer(hop + 1); hop == hops {
		return p.leavePath(r, r.DLID(), by)
	}
	return p.pass(r, r.Out(hop+1), by)
}

// leavePath is the end of the directed part.
func (p *Port) leavePath(r mad.Route, to wire.LID, by *network.Port) (arrived bool) {
	switch {
	case to == wire.PermissiveLID || p.Has(to):
		return true
	case p.Switch == nil && by != nil:
		return p.stray(r)
	}
	p.sendByLID(&Address{LID: to}, mad.MAD(r))
	return false
}

// pass sends an SMP out of a port. Only a switch passes on those of others.
func (p *Port) pass(r mad.Route, num topology.PortNum, by *network.Port) (arrived bool) {
	net := p.plane.Net
	ports := net.Ports(p.ID.Node)
	if num == 0 || int(num) > len(ports) || p.Switch == nil && (by != nil || num != p.ID.Num) {
		return p.stray(r)
	}
	pkt := p.newPacket(mad.MAD(r))
	pkt.SLID, pkt.DLID, pkt.VL = wire.PermissiveLID, wire.PermissiveLID, network.ManagementLane
	if p.Switch != nil && by == nil {
		net.Capture(pkt)
	}
	ports[num-1].SendDirected(pkt)
	return false
}

func (p *Port) stray(r mad.Route) (arrived bool) {
	p.Report(incident.Because(incident.BadDirectedRoute, r.Pointer(), r.Hops()))
	return false
}
