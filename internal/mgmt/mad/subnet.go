package mad

import (
	"bytes"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// The attributes of subnet management (14.2.5).
const (
	AttrNodeDescription AttrID = 0x10
	AttrNodeInfo        AttrID = 0x11
	AttrSwitchInfo      AttrID = 0x12
	AttrGUIDInfo        AttrID = 0x14
	AttrPortInfo        AttrID = 0x15
	AttrPKeyTable       AttrID = 0x16
	AttrSLToVL          AttrID = 0x17
	AttrVLArbitration   AttrID = 0x18
	AttrLinearTable     AttrID = 0x19
	AttrMulticastTable  AttrID = 0x1b
	AttrSMInfo          AttrID = 0x20
	AttrCableInfo       AttrID = 0xff60
)

// NodeDescription is a node's name, padded with zeros.
type NodeDescription [64]byte

func (d NodeDescription) String() string {
	name, _, _ := bytes.Cut(d[:], []byte{0})
	return string(name)
}

// NodeType is a kind of node.
type NodeType uint8

// The kinds.
const (
	ChannelAdapter NodeType = iota + 1
	Switch
	Router
)

// NodeInfo describes a node, and the port by which it was asked.
type NodeInfo struct {
	BaseVersion, ClassVersion  Version
	Type                       NodeType
	Ports                      topology.PortNum
	SystemGUID, GUID, PortGUID wire.GUID
	PartitionCap               uint16
	DeviceID                   uint16
	Revision                   uint32
	LocalPort                  topology.PortNum
	Vendor                     OUI `bits:"24"`
}

// SwitchInfo describes a switch.
type SwitchInfo struct {
	LinearCap, RandomCap, MulticastCap uint16
	LinearTop                          wire.LID

	DefaultPort, DefaultMulticastPort, DefaultMulticastNotPrimaryPort topology.PortNum

	Lifetime wire.Lifetime `bits:"5"`
	// PortStateChange says that a link has come or gone. Writing it clears it.
	PortStateChange bool
	// OptimizedSLToVL is 1 if one SMP can set the maps of many ports.
	OptimizedSLToVL uint8 `bits:"2"`
	LIDsPerPort     uint16
	// PartitionCap is the length of each external port's P_Key table.
	PartitionCap uint16

	EnforcesInbound, EnforcesOutbound     bool
	FiltersRawInbound, FiltersRawOutbound bool
	EnhancedPort0                         bool

	_            uint16 `bits:"11"`
	MulticastTop wire.LID
}

// GUIDBlock is part of a port's GUID table. The modifier is the block.
type GUIDBlock [8]wire.GUID

// PKeyBlock is part of a P_Key table. The modifier is [PortBlock].
type PKeyBlock [32]wire.PKey

// PortBlock is the modifier for a block of a port's P_Key table. An end port's own needs no number.
func PortBlock(num topology.PortNum, block int) Modifier { return Modifier(num)<<16 | Modifier(block) }

// SLToVL is the lanes by which packets from one port leave another. The modifier is [PortPair].
type SLToVL struct {
	Lanes wire.LaneMap `bits:"4"`
}

// PortPair is the modifier for a switch's map from one port to another.
func PortPair(in, out topology.PortNum) Modifier { return Modifier(in)<<8 | Modifier(out) }

// In a Set of [SLToVL], these stand for every port.
const (
	AllOutputs Modifier = 1 << 16
	AllInputs  Modifier = 1 << 17
)

// ArbitrationBlock is part of the order in which a port serves its lanes. The modifier is [ArbitrationPart.Of].
type ArbitrationBlock [32]LaneWeight

// LaneWeight is a lane's turn.
type LaneWeight struct {
	_      uint8   `bits:"4"`
	VL     wire.VL `bits:"4"`
	Weight uint8   // in units of 64 bytes
}

// ArbitrationPart is the first block of one of a port's two tables.
type ArbitrationPart uint16

// The tables.
const (
	LowPriority  ArbitrationPart = 1
	HighPriority ArbitrationPart = 3
)

// Of returns the modifier for that part at a port.
func (a ArbitrationPart) Of(num topology.PortNum) Modifier { return Modifier(a)<<16 | Modifier(num) }

// LinearBlock is the ports for 64 LIDs in a row. The modifier is the block.
type LinearBlock [64]topology.PortNum

// MulticastBlock is masks of 16 ports, for 32 multicast LIDs in a row. The modifier is [MulticastPart].
type MulticastBlock [32]uint16

// MulticastPart is the modifier for a block of LIDs, and for the ports from 16 times a position.
func MulticastPart(block, position int) Modifier { return Modifier(position)<<28 | Modifier(block) }

// MulticastPart takes such a modifier apart.
func (m Modifier) MulticastPart() (block, position int) { return int(m & 0x1ff), int(m >> 28) }

// SMInfo describes a subnet manager. In a Set, the modifier is an [SMControl].
type SMInfo struct {
	GUID     wire.GUID
	Key      Key
	Activity uint32
	Priority Priority `bits:"4"`
	State    SMState  `bits:"4"`
}

// Priority decides which manager is master: the highest, and of equals that with the lowest GUID.
type Priority uint8

// MaxPriority is the highest.
const MaxPriority Priority = 15

// Outranks reports whether i is to be master rather than another.
func (i SMInfo) Outranks(other SMInfo) bool {
	return i.Priority > other.Priority || i.Priority == other.Priority && i.GUID < other.GUID
}

// SMState is what a manager is doing (14.4.1).
type SMState uint8

// The states.
const (
	NotActive SMState = iota
	Discovering
	Standby
	Master
)

func (s SMState) String() string {
	if s > Master {
		return "unknown"
	}
	return [...]string{"inactive", "discovering", "standby", "master"}[s]
}

// SMControl is what one manager tells another.
type SMControl Modifier

// The controls.
const (
	Handover SMControl = iota + 1
	Acknowledge
	Disable
	BecomeStandby
	Discover
)

// CableInfo is a piece of the memory in a cable's plug. The modifier is the port.
type CableInfo struct {
	Address      uint16
	Page, Device uint8
	_            uint16
	Size         uint16
	_            uint64
	Data         [48]byte
}
