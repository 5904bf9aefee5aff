// Package network models links, ports and switches: serialisation, latency,
// virtual lanes with credit flow control, and forwarding by LID.
//
// A packet takes one event a hop: its arrival. A port needs an event of its own
// only while packets wait for it.
package network

import (
	"math/rand/v2"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Network is every port and switch of a fabric, and what they share.
type Network struct {
	Clock     *event.Clock
	Rand      *rand.Rand
	Incidents incident.Log
	// Tap, if set, sees each packet once, as it leaves its adapter.
	Tap func(*wire.Packet)

	ports     []Port  // in one block, node by node
	firstPort []int32 // by node: where its ports begin
	switches  []*Switch

	pool
}

// New cables a valid description. Switches forward nothing until they have a
// table, and an adapter's port takes nothing until it has an [Endpoint].
func New(desc *topology.Fabric, clock *event.Clock, random *rand.Rand) *Network {
	n := &Network{
		Clock:     clock,
		Rand:      random,
		firstPort: make([]int32, len(desc.Nodes)+1),
		switches:  make([]*Switch, len(desc.Nodes)),
	}
	for id, node := range desc.Nodes {
		n.firstPort[id+1] = n.firstPort[id] + int32(node.Ports)
	}
	n.ports = make([]Port, n.firstPort[len(desc.Nodes)])
	for id, node := range desc.Nodes {
		ports := n.Ports(topology.NodeID(id))
		if node.Kind == topology.Switch {
			n.switches[id] = &Switch{ports: ports, latency: event.Span(node.Latency)}
		}
		for i := range ports {
			ports[i].init(n, topology.Port{Node: topology.NodeID(id), Num: topology.PortNum(i + 1)}, n.switches[id])
		}
	}
	for i := range desc.Links {
		link := &desc.Links[i]
		a, b := n.Port(link.A), n.Port(link.B)
		a.connect(b, link)
		b.connect(a, link)
	}
	return n
}

// Ports returns the ports of a node; port 1 comes first.
func (n *Network) Ports(node topology.NodeID) []Port {
	return n.ports[n.firstPort[node]:n.firstPort[node+1]]
}

// Port returns one port.
func (n *Network) Port(p topology.Port) *Port { return &n.Ports(p.Node)[p.Num-1] }

// Switch returns the switch that a node is, or nil.
func (n *Network) Switch(node topology.NodeID) *Switch { return n.switches[node] }

// Rewind sets packet time back to zero. The clock must be idle.
func (n *Network) Rewind() {
	n.Clock.Rewind()
	for i := range n.ports {
		p := &n.ports[i]
		p.busyUntil = 0
		for _, l := range p.lanes {
			if l != nil {
				l.collect(event.Never)
			}
		}
	}
}
