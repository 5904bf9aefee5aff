package sm

import (
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// tune sets the lanes that the routes need, or else those of the QoS, and their arbitration.
func (m *Manager) tune() {
	for n := range m.Switches() {
		if n.lanes != m.current.Lanes || !n.tuned && (n.lanes != nil || len(m.QoS.SLToVL) > 0) {
			m.tasks.Push(func() { m.setLanes(n) })
		}
	}
	if len(m.QoS.SLToVL) == 0 && m.QoS.Arbitration == (network.Arbitration{}) {
		return
	}
	low, high := arbitration(m.QoS.Arbitration)
	m.eachPort(func(p *Port) {
		if p.tuned || p.Num == 0 {
			return
		}
		if p.tuned = true; !p.Node.IsSwitch() {
			set(m, p, mad.AttrSLToVL, 0, m.lanesOf(p.Node, 0, 0), nil)
		}
		set(m, p, mad.AttrVLArbitration, mad.LowPriority.Of(p.Num), low, nil)
		set(m, p, mad.AttrVLArbitration, mad.HighPriority.Of(p.Num), high, nil)
	})
}

func (m *Manager) lanesOf(n *Node, in, out topology.PortNum) (table mad.SLToVL) {
	for sl := range wire.MaxSL + 1 {
		if table.Lanes[sl] = m.QoS.LaneOf(sl); n.IsSwitch() && m.current.Lanes != nil {
			table.Lanes[sl] = m.current.Lanes.VL(n.ID, in, out, sl)
		}
	}
	return table
}

// setLanes gives each output one map for all inputs, and then the exceptions. Those wait for its answer, as it may be sent again.
func (m *Manager) setLanes(n *Node) {
	own := &n.Ports[0]
	if n.lanes, n.tuned = m.current.Lanes, true; n.lanes == nil {
		set(m, own, mad.AttrSLToVL, mad.AllInputs|mad.AllOutputs, m.lanesOf(n, 0, 0), nil)
		return
	}
	for o := range n.Ports {
		out := topology.PortNum(o)
		usual := m.lanesOf(n, 0, out)
		set(m, own, mad.AttrSLToVL, mad.AllInputs|mad.PortPair(0, out), usual, func(now *mad.SLToVL) {
			for i := 0; now != nil && i < len(n.Ports); i++ {
				if lanes := m.lanesOf(n, topology.PortNum(i), out); lanes != usual {
					set(m, own, mad.AttrSLToVL, mad.PortPair(topology.PortNum(i), out), lanes, nil)
				}
			}
		})
	}
}

func arbitration(a network.Arbitration) (low, high mad.ArbitrationBlock) {
	for vl := range wire.VL(network.DataLanes) {
		low[vl].VL, high[vl].VL = vl, vl
		if weight := uint8(max(1, a.Weights[vl]/network.WeightUnit)); a.High&(1<<vl) != 0 {
			high[vl].Weight = weight
		} else {
			low[vl].Weight = weight
		}
	}
	return low, high
}
