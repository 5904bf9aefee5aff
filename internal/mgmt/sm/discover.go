package sm

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// discover walks the subnet breadth first. It goes on from a switch only when
// that has said which of its links are up, so no SMP is sent over one that is lost.
func (m *Manager) discover() {
	if m.planned == nil {
		m.nodes, m.planned, m.byGUID = make([]*Node, len(m.Fabric.Nodes)), make(map[wire.GUID]topology.NodeID, len(m.Fabric.Nodes)), map[wire.GUID]*Port{}
		for id, n := range m.Fabric.Nodes {
			m.planned[wire.GUID(n.GUID)] = topology.NodeID(id)
		}
	}
	m.pass++
	get(m, target{}, mad.AttrNodeInfo, 0, func(info mad.NodeInfo) {
		m.Own = m.portOf(&info).End()
		m.reach(m.Own, nil)
	})
}

// portOf returns the port that a NodeInfo came by.
func (m *Manager) portOf(info *mad.NodeInfo) *Port {
	id := m.planned[info.GUID]
	if m.nodes[id] == nil {
		n := &Node{ID: id, Info: *info, Ports: make([]Port, int(info.Ports)+1)}
		for i := range n.Ports {
			n.Ports[i] = Port{Node: n, Num: topology.PortNum(i), stale: true}
		}
		m.nodes[id] = n
	}
	p := &m.nodes[id].Ports[info.LocalPort]
	if end := p.End(); end.GUID == 0 {
		end.GUID, m.byGUID[info.PortGUID] = info.PortGUID, end
	}
	return p
}

// reach visits an end port, unless this walk has been there.
func (m *Manager) reach(p, via *Port) {
	if p.reached == m.pass {
		return
	}
	isNew := p.reached == 0
	if p.reached, p.via, p.hops = m.pass, via, 0; via != nil {
		p.hops = via.End().hops + 1
	}
	if !p.Node.IsSwitch() && !p.stale && m.scope != everything && via != nil {
		return
	}
	m.tasks.Push(func() {
		if isNew || p.Node.Description == (mad.NodeDescription{}) {
			get(m, target{Port: p}, mad.AttrNodeDescription, 0, func(d mad.NodeDescription) { p.Node.Description = d })
		}
		if p.Node.IsSwitch() {
			m.visitSwitch(p.Node, isNew)
		} else {
			p.stale = false
			m.readPort(p, isNew)
		}
	})
}

func (m *Manager) visitSwitch(n *Node, isNew bool) {
	own := &n.Ports[0]
	get(m, target{Port: own}, mad.AttrSwitchInfo, 0, func(info mad.SwitchInfo) {
		if n.Switch = info; !info.PortStateChange && !own.stale && m.scope != everything {
			for i := range n.Ports {
				if p := &n.Ports[i]; p.Peer != nil {
					m.reach(p.Peer.End(), p)
				}
			}
			return
		}
		read := func() {
			own.stale = false
			for i := range n.Ports {
				m.readPort(&n.Ports[i], isNew)
			}
		}
		// Writing back the bit that tells of a change clears it. That comes first, so that a later change is not wiped out too.
		// It is the master's to clear.
		if own.stale = true; info.PortStateChange && (m.state == mad.Master || m.Undisturbed) {
			m.setSwitch(n, info, func() { m.tasks.Push(read) })
		} else {
			m.tasks.Push(read)
		}
	})
}

// setSwitch sets a SwitchInfo, and calls done whatever the outcome.
func (m *Manager) setSwitch(n *Node, info mad.SwitchInfo, done func()) {
	set(m, &n.Ports[0], mad.AttrSwitchInfo, 0, info, func(now *mad.SwitchInfo) {
		if now != nil {
			n.Switch = *now
		}
		done()
	})
}

// readPort reads a port, and goes on through it if it is a switch's or the manager's own.
func (m *Manager) readPort(p *Port, isNew bool) {
	get(m, target{Port: p}, mad.AttrPortInfo, mad.Modifier(p.Num)|mad.KnowsExtendedSpeeds, func(info mad.PortInfo) {
		if m.swept && p.Info.SMLID == m.Port.LID && info.SMLID != p.Info.SMLID { // Another master has been here, and maybe everywhere.
			if p.forget(); m.scope != everything {
				m.wanted = everything
			}
		}
		if p.Info = info; isNew && p == p.End() {
			m.presume(p)
		}
		switch {
		case p.Num == 0 || !p.Node.IsSwitch() && p != m.Own:
		case info.State == wire.PortDown:
			unlink(p)
		case p.End().hops == mad.MaxHops:
		case p.Peer == nil:
			m.probe(p)
		default:
			// A link that is not active has been down, and so has the port at its end.
			if far := p.Peer; info.State != wire.PortActive && far.End().reached != m.pass {
				far.End().stale = true
			}
			m.reach(p.Peer.End(), p)
		}
	})
}

// probe asks who is at the far end of a link.
func (m *Manager) probe(p *Port) {
	get(m, target{p, p.Num}, mad.AttrNodeInfo, 0, func(info mad.NodeInfo) {
		far := m.portOf(&info)
		if p.Peer, far.Peer = far, p; far.End().reached != m.pass {
			far.End().stale = true
		}
		m.reach(far.End(), p)
	})
}

func unlink(p *Port) {
	if p.Peer != nil {
		p.Peer.Info.State = wire.PortDown
		p.Peer.Peer, p.Peer = nil, nil
	}
}

// presume says what the tables behind a new end port hold, where that is certain, which saves writing them all.
func (m *Manager) presume(p *Port) {
	if !m.Installed && p.Info.LID != 0 {
		return
	}
	// No manager has reached it, or the plan was installed: and that is done only with the default partition and no QoS.
	n := p.Node
	if p.PKeys = adapter.PowerOnPKeys; n.IsSwitch() {
		for i := range n.Ports {
			n.Ports[i].PKeys = adapter.PowerOnPKeys
		}
	}
	if m.Installed {
		n.Table, n.lanes, n.tuned = m.Routes.Tables[n.ID], m.Routes.Lanes, true
	}
}
