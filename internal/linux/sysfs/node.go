//go:build linux

package sysfs

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/topology"
)

// Kind is a kind of character device, and the start of their names.
type Kind string

// The kinds. An adapter has one of the first, and each of its ports one of the others.
const (
	Verbs Kind = "uverbs"
	MAD   Kind = "umad"
	IsSM  Kind = "issm"
)

// Node is a character device in /dev/infiniband.
type Node struct {
	Kind Kind
	// Index counts a host's nodes of one kind.
	Index  int
	Device fabric.Device
	Port   topology.Port // unless it is the whole adapter's
}

// Name returns the node's name in its directory.
func (n Node) Name() string { return string(n.Kind) + strconv.Itoa(n.Index) }

// Number returns its device number.
func (n Node) Number() uint64 {
	major, minor := abi.IB_UMAD_MAJOR, n.Index
	switch {
	case n.Kind == Verbs:
		major, minor = abi.IB_UVERBS_MAJOR, abi.IB_UVERBS_BASE_MINOR+n.Index
	case n.Index >= abi.IB_UMAD_NUM_FIXED_MINOR:
		// The kernel takes a free major for these. The largest are the first that it gives out.
		major, minor = 511, n.Index-abi.IB_UMAD_NUM_FIXED_MINOR
		if n.Kind == IsSM {
			major--
		}
	case n.Kind == IsSM:
		minor += abi.IB_UMAD_NUM_FIXED_MINOR
	}
	return unix.Mkdev(uint32(major), uint32(minor))
}

func nodesOf(host *fabric.Host) (nodes []Node) {
	ports := 0
	for n, d := range host.Devices {
		nodes = append(nodes, Node{Kind: Verbs, Index: n, Device: d})
		for i := range d.Ports {
			nodes = append(nodes, Node{MAD, ports, d, d.Ports[i].ID}, Node{IsSM, ports, d, d.Ports[i].ID})
			ports++
		}
	}
	return nodes
}
