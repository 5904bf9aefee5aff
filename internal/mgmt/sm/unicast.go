package sm

import (
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// route sends each switch the blocks of its table that have changed.
func (m *Manager) route() {
	m.reroute()
	for n := range m.Switches() {
		m.tasks.Push(func() { m.setTable(n, m.current.Tables[n.ID]) })
	}
}

// reroute repairs the plan's routes. It always starts from them, so the same lost
// links give the same tables in whatever order they were lost, and a link that returns gets its routes back.
func (m *Manager) reroute() {
	var lost []*topology.Link
	for i := range m.Fabric.Links {
		if l := &m.Fabric.Links[i]; m.leadsNowhere(l.A) || m.leadsNowhere(l.B) {
			lost = append(lost, l)
		}
	}
	if slices.Equal(lost, m.lost) {
		return
	}
	if m.lost, m.current = lost, m.Routes; len(lost) == 0 {
		return
	}
	left := *m.Fabric
	left.Links = make([]topology.Link, 0, len(left.Links))
	for i := range m.Fabric.Links {
		if l := &m.Fabric.Links[i]; len(lost) > 0 && l == lost[0] {
			lost = lost[1:]
		} else {
			left.Links = append(left.Links, *l)
		}
	}
	routes, err := routing.Reroute(m.Routes, m.Fabric, &left)
	if err != nil {
		panic(err) // The nodes are the same.
	}
	m.current = routes
}

// leadsNowhere reports whether the manager reaches a port, and has found nothing behind it.
func (m *Manager) leadsNowhere(id topology.Port) bool {
	n := m.nodes[id.Node]
	if n == nil {
		return false
	}
	p := &n.Ports[id.Num]
	return p.Peer == nil && p.End().reached == m.pass && p.End().hops < mad.MaxHops
}

func (m *Manager) setTable(n *Node, table routing.Table) {
	const size = len(mad.LinearBlock{})
	own, have := &n.Ports[0], n.Table
	n.Table = table
	for from := 0; from < len(table); from += size {
		to := min(from+size, len(table))
		if to <= len(have) && slices.Equal(have[from:to], table[from:to]) {
			continue
		}
		var block mad.LinearBlock
		for i := copy(block[:], table[from:to]); i < size; i++ {
			block[i] = routing.NoRoute
		}
		set(m, own, mad.AttrLinearTable, mad.Modifier(from/size), block, nil)
	}
	if info, top := n.Switch, wire.LID(max(0, len(table)-1)); info.LinearTop != top {
		info.LinearTop, info.PortStateChange = top, false
		m.setSwitch(n, info, func() {})
	}
}
