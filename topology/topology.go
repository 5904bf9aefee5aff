// Package topology describes an InfiniBand fabric: its hosts, adapters,
// switches and links.
//
// A [Fabric] comes from [Load], which takes a preset or a file, or is built by
// hand and checked with [Fabric.Validate]. It is plain data and survives
// encoding/gob. Its structs may gain fields, so write literals with field names.
package topology

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"
)

// Fabric is a set of nodes, the links between them, and the hosts that hold the adapters.
type Fabric struct {
	Name  string // the preset or the file that it came from
	Hosts []Host
	Nodes []Node
	Links []Link
}

// Host is a machine that programs run on.
type Host struct {
	Name     string
	Adapters []NodeID
	Addr     netip.Addr // an IPv4 address, or zero to let ibfab choose one
}

// NodeID is an index into the Nodes of a [Fabric].
type NodeID int32

// Kind tells adapters from switches.
type Kind uint8

// The kinds of node.
const (
	Adapter Kind = iota + 1
	Switch
)

// GUID is the EUI-64 of a node or a port.
type GUID uint64

// String formats g as ibstat does: 0x0002c90300000001.
func (g GUID) String() string { return fmt.Sprintf("0x%016x", uint64(g)) }

// PortNum numbers the ports of a node, from 1 to at most 254.
type PortNum uint8

// Node is a channel adapter or a switch.
type Node struct {
	// Name is unique among nodes. [Load] names an adapter after its host:
	// "host0" if it is the only one there, otherwise "host0/mlx5_1".
	Name  string
	Kind  Kind
	GUID  GUID
	Ports PortNum // how many it has, cabled or not

	// Device is the name that programs see an adapter by. If it is empty, the
	// adapter's position in its host decides: ibfab0, ibfab1, and so on.
	Device string

	// Latency is the time that a switch takes to forward a packet.
	Latency time.Duration
}

// PortGUID returns the GUID of port p. All ports of a switch share the node's
// GUID; those of an adapter count up from it.
func (n Node) PortGUID(p PortNum) GUID {
	if n.Kind == Switch {
		return n.GUID
	}
	return n.GUID + GUID(p) - 1
}

// Port is one port of one node.
type Port struct {
	Node NodeID
	Num  PortNum
}

// PortName returns the name that commands and messages give to p, such as "leaf0:5".
func (f *Fabric) PortName(p Port) string {
	return fmt.Sprintf("%s:%d", f.Nodes[p.Node].Name, p.Num)
}

// deviceName returns what programs call the adapter at a position in a host.
func (f *Fabric) deviceName(h Host, position int) string {
	if device := f.Nodes[h.Adapters[position]].Device; device != "" {
		return device
	}
	return "ibfab" + strconv.Itoa(position)
}
