package sm

import (
	"iter"
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Subnet is the fabric as SMPs have shown it.
type Subnet struct {
	// Own is the manager's port.
	Own *Port

	nodes   []*Node // by NodeID: every one that has ever been found
	planned map[wire.GUID]topology.NodeID
	byLID   []*Port
	byGUID  map[wire.GUID]*Port
	pass    pass
}

// pass numbers the walks through the subnet, from 1.
type pass uint32

// Node is a switch, an adapter or a router.
type Node struct {
	ID topology.NodeID
	// Info is as one of its ports gave it.
	Info        mad.NodeInfo
	Description mad.NodeDescription
	// Ports are by number. An adapter's first is unused.
	Ports []Port

	// The rest is a switch's. Table is nil while it is not known what the switch holds.
	Switch mad.SwitchInfo
	Table  routing.Table
	Groups []network.PortSet
	// written has the blocks of Groups that the switch is known to hold.
	written map[int]bool
	lanes   routing.Lanes // as installed
	tuned   bool          // it has its lanes and its QoS
}

// Port is a port of a node.
type Port struct {
	Node *Node
	Num  topology.PortNum
	// GUID is an end port's.
	GUID wire.GUID
	Info mad.PortInfo
	// Peer is nil without a link.
	Peer *Port
	// PKeys is the start of its table, or nil while that is not known.
	PKeys []wire.PKey

	// The rest is an end port's. Via is the last port before it on the way from the manager.
	via     *Port
	hops    int
	reached pass
	present bool // since the last sweep that ended
	stale   bool // it must be read again, or all the ports of its switch
	tuned   bool // it has its QoS
	// unregistered says that it has yet to be asked to register with the administration again.
	unregistered bool
}

// IsSwitch reports whether the node is one.
func (n *Node) IsSwitch() bool { return n.Info.Type == mad.Switch }

// End returns the end port that p is, or port 0 of its switch.
func (p *Port) End() *Port {
	if p.Node.IsSwitch() {
		return &p.Node.Ports[0]
	}
	return p
}

// ID returns the port's place in the description.
func (p *Port) ID() topology.Port { return topology.Port{Node: p.Node.ID, Num: p.Num} }

// GID returns an end port's first GID.
func (p *Port) GID() wire.GID { return wire.MakeGID(p.Info.Prefix, p.GUID) }

// path appends the directed route to an end port.
func (p *Port) path(to []topology.PortNum) []topology.PortNum {
	for ; p.via != nil; p = p.via.End() {
		to = append(to, p.via.Num)
	}
	slices.Reverse(to)
	return to
}

// forget drops what is known of the tables behind an end port, which somebody else may have written.
func (p *Port) forget() {
	p.stale, p.tuned, p.PKeys = true, false, nil
	if n := p.Node; n.IsSwitch() {
		n.Table, n.Groups, n.written, n.tuned = nil, nil, nil, false
		for i := range n.Ports {
			n.Ports[i].PKeys, n.Ports[i].tuned = nil, false
		}
	}
}

// allEndPorts yields every end port that has ever been found, in the order of the description.
func (s *Subnet) allEndPorts(yield func(*Port) bool) {
	for _, n := range s.nodes {
		for i := 0; n != nil && i < len(n.Ports) && (i == 0 || !n.IsSwitch()); i++ {
			if p := &n.Ports[i]; p.reached != 0 && !yield(p) {
				return
			}
		}
	}
}

// EndPorts yields those that the manager reaches, in the order of the description.
func (s *Subnet) EndPorts() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for p := range s.allEndPorts {
			if p.reached == s.pass && !yield(p) {
				return
			}
		}
	}
}

// Switches yields those that the manager reaches.
func (s *Subnet) Switches() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range s.nodes {
			if n != nil && n.IsSwitch() && n.Ports[0].reached == s.pass && !yield(n) {
				return
			}
		}
	}
}

// PortWithLID returns the end port that has a LID among its own, or nil.
func (s *Subnet) PortWithLID(lid wire.LID) *Port {
	if int(lid) < len(s.byLID) {
		return s.byLID[lid]
	}
	return nil
}

// EverFound returns an end port even if it has vanished, or nil.
func (s *Subnet) EverFound(guid wire.GUID) *Port { return s.byGUID[guid] }

// PortWithGUID returns an end port, or nil.
func (s *Subnet) PortWithGUID(guid wire.GUID) *Port {
	if p := s.byGUID[guid]; p != nil && p.present {
		return p
	}
	return nil
}
