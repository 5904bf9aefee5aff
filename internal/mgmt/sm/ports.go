package sm

import (
	"slices"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/partition"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// eachEndPort has a task done for every end port.
func (m *Manager) eachEndPort(task func(*Port)) {
	for p := range m.EndPorts() {
		m.tasks.Push(func() { task(p) })
	}
}

// eachPort has a task done for every end port, and for every port of a switch that has a link.
func (m *Manager) eachPort(task func(*Port)) {
	m.eachEndPort(func(end *Port) {
		task(end)
		for i := 1; end.Num == 0 && i < len(end.Node.Ports); i++ {
			if p := &end.Node.Ports[i]; p.Peer != nil {
				task(p)
			}
		}
	})
}

// address gives every end port its LID, and arms the ports of new links.
func (m *Manager) address() {
	takingOver := !m.swept && !m.Installed
	if takingOver {
		m.keepLIDs()
	}
	lids := m.Routes.LIDs
	m.byLID = make([]*Port, int(lids.Last())+1)
	for p := range m.EndPorts() {
		for i := range lids.Count(p.ID()) {
			m.byLID[int(lids.Of(p.ID()))+i] = p
		}
	}
	m.eachPort(func(p *Port) {
		want, isNew := p.Info, p.Info.State == wire.PortInitializing
		if p == p.End() {
			want.Prefix, want.LID, want.LMC = wire.DefaultSubnetPrefix, lids.Of(p.ID()), lids.LMC(p.ID())
			want.SMLID, want.SMSL, want.SubnetTimeout = lids.Of(m.Own.ID()), 0, SubnetTimeout
			want.MKey, want.MKeyProtection = m.MKey, m.Protection
			// The administration has forgotten the port's groups and subscriptions, or never knew them.
			p.unregistered = p.unregistered || isNew || takingOver || m.swept && !p.present
			want.ClientReregister = p.Num != 0 && p.unregistered
			m.unheard = m.unheard || p.Num == 0 && p.Info.SMLID != want.SMLID
		} else {
			enforce := m.Partitions != nil && !p.Peer.Node.IsSwitch()
			want.EnforceInbound, want.EnforceOutbound = enforce, enforce
		}
		if isNew {
			m.setPort(p, want, wire.PortArmed)
		} else if want != p.Info {
			m.setPort(p, want, 0)
		}
	})
}

// keepLIDs changes the plan to the LIDs that another manager has given out, which connections are using.
func (m *Manager) keepLIDs() {
	found, differs := *m.Fabric, false
	found.Nodes = slices.Clone(found.Nodes)
	for i := range found.Nodes {
		found.Nodes[i].Addresses = nil
	}
	for p := range m.EndPorts() {
		n, lids := &found.Nodes[p.Node.ID], m.Routes.LIDs
		n.Addresses = append(n.Addresses, topology.Address{Port: p.Num, LID: topology.LID(p.Info.LID), LMC: p.Info.LMC})
		differs = differs || p.Info.LID != 0 && (p.Info.LID != lids.Of(p.ID()) || p.Info.LMC != lids.LMC(p.ID()))
	}
	if !differs {
		return
	}
	if routes, err := routing.Renumber(m.Routes, &found); err == nil { // Else they leave no room for the other ports.
		m.Routes, m.current, m.lost = routes, routes, nil
	}
}

func (m *Manager) setPort(p *Port, info mad.PortInfo, state wire.PortState) {
	info.State, info.Physical = state, 0
	set(m, p, mad.AttrPortInfo, mad.Modifier(p.Num)|mad.KnowsExtendedSpeeds, info, func(now *mad.PortInfo) {
		if now != nil {
			p.Info, p.unregistered = *now, p.unregistered && !info.ClientReregister
		}
	})
}

// activate lets data flow over the links whose two ends are armed. An end whose tables are in doubt waits for the next sweep.
func (m *Manager) activate() {
	m.eachPort(func(p *Port) {
		if p.Info.State == wire.PortArmed && p.Peer != nil && p.Peer.Info.State >= wire.PortArmed &&
			p.End().PKeys != nil && p.Peer.End().PKeys != nil {
			m.setPort(p, p.Info, wire.PortActive)
		}
	})
}

// partition gives every end port its P_Keys, and the switch's port before it the same to enforce.
func (m *Manager) partition() {
	m.eachEndPort(func(p *Port) {
		keys := m.Partitions.Keys(partition.Port{GUID: p.GUID, Kind: m.Fabric.Nodes[p.Node.ID].Kind, Self: p == m.Own})
		if m.setPKeys(p, keys); p.Peer != nil && p.Peer.Node.IsSwitch() {
			m.setPKeys(p.Peer, keys)
		}
	})
}

func (m *Manager) setPKeys(p *Port, keys []wire.PKey) {
	if p.PKeys != nil && slices.Equal(p.PKeys, keys) {
		return
	}
	var have, want [adapter.PKeyTableLen]wire.PKey
	copy(have[:], p.PKeys)
	copy(want[:], keys)
	const size = len(mad.PKeyBlock{})
	for from := 0; from < len(want); from += size {
		if block := mad.PKeyBlock(want[from:]); p.PKeys == nil || block != mad.PKeyBlock(have[from:]) {
			set(m, p, mad.AttrPKeyTable, mad.PortBlock(p.Num, from/size), block, nil)
		}
	}
	p.PKeys = keys
}
