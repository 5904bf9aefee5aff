package agent

import (
	"cmp"
	"slices"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

var subnetHandlers = map[mad.AttrID]handler{
	mad.AttrNodeDescription: {handle: nodeDescription, readOnly: true},
	mad.AttrNodeInfo:        {handle: nodeInfo, readOnly: true},
	mad.AttrPortInfo:        {handle: portInfo},
	mad.AttrGUIDInfo:        {handle: guidInfo},
	mad.AttrPKeyTable:       {handle: pKeyTable},
	mad.AttrSLToVL:          {handle: slToVL},
	mad.AttrVLArbitration:   {handle: vlArbitration},
	mad.AttrCableInfo:       {handle: cableInfo, readOnly: true},
	mad.AttrSwitchInfo:      {handle: switchInfo, switches: true},
	mad.AttrLinearTable:     {handle: linearTable, switches: true},
	mad.AttrMulticastTable:  {handle: multicastTable, switches: true},
}

// switchDeviceID is no product's, so that tools ask for no vendor's attributes.
const switchDeviceID = 0x1bfa

// Describe gives a node the description that its host's driver would, unless it has one of its own.
func (a *Agents) Describe(id topology.NodeID, text string) { a.described[id] = text }

// Description returns a node's NodeDescription.
func (a *Agents) Description(id topology.NodeID) string {
	n := &a.plane.Description.Nodes[id]
	text := cmp.Or(n.Description, a.described[id], n.Name)
	return text[:min(len(text), len(mad.NodeDescription{}))]
}

func nodeDescription(r request) mad.Status {
	var d mad.NodeDescription
	copy(d[:], r.agents.Description(r.at.ID.Node))
	return reply(r, d)
}

func nodeInfo(r request) mad.Status {
	info := mad.NodeInfo{
		BaseVersion: mad.BaseVersion, ClassVersion: mad.LIDRouted.Version(), Type: r.nodeType(), Ports: r.Ports,
		SystemGUID: wire.GUID(cmp.Or(r.SystemGUID, r.GUID)), GUID: wire.GUID(r.GUID), PortGUID: r.at.end.GUID,
		PartitionCap: adapter.PKeyTableLen, DeviceID: adapter.VendorPartID, LocalPort: r.By, Vendor: adapter.VendorID,
	}
	if r.sw != nil {
		info.DeviceID = switchDeviceID
	}
	return reply(r, info)
}

func (n *node) nodeType() mad.NodeType {
	switch n.Kind {
	case topology.Switch:
		return mad.Switch
	case topology.Router:
		return mad.Router
	default:
		return mad.ChannelAdapter
	}
}

func guidInfo(r request) mad.Status {
	if r.Modifier() != 0 {
		return mad.InvalidValue
	}
	id := r.at.end.Identity
	if block := given[mad.GUIDBlock](r); r.set {
		if aliases := trimZeros(block[1:]); !slices.Equal(aliases, id.Aliases) {
			id.Aliases = slices.Clone(aliases)
			r.at.announce(adapter.EventGIDChange)
		}
	}
	block := mad.GUIDBlock{id.GUID}
	copy(block[1:], id.Aliases)
	return reply(r, block)
}

// trimZeros leaves out a table's empty end.
func trimZeros[T comparable](table []T) []T {
	var zero T
	for len(table) > 0 && table[len(table)-1] == zero {
		table = table[:len(table)-1]
	}
	return table
}

// announce tells the programs on an adapter of an event at one of its ports.
func (p *port) announce(e adapter.Event) {
	if p.end.Adapter != nil {
		p.end.Adapter.Announce(e)
	}
}
