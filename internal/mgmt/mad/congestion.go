package mad

import "github.com/ibfab/ibfab/topology"

// The attributes of congestion control (A10.4).
const (
	AttrCongestionInfo       AttrID = 0x11
	AttrCongestionKeyInfo    AttrID = 0x12
	AttrCongestionLog        AttrID = 0x13
	AttrSwitchCongestion     AttrID = 0x14
	AttrSwitchPortCongestion AttrID = 0x15
	AttrAdapterCongestion    AttrID = 0x16
	AttrCongestionTable      AttrID = 0x17
	AttrTimestamp            AttrID = 0x18
)

// CongestionInfo says what a node can do.
type CongestionInfo struct {
	_           uint16
	TableBlocks uint8
}

// CongestionKeyInfo guards the agent.
type CongestionKeyInfo struct {
	Key        Key
	RefuseGet  bool
	_          uint16 `bits:"15"`
	Lease      uint16 // in seconds; 0 is for ever
	Violations uint16
}

// Timestamp counts units of 1.024 µs.
type Timestamp struct{ Now uint32 }

// PortMask has a bit for each port of a switch, with port 0 last.
type PortMask [32]byte

// Add puts a port in the mask.
func (m *PortMask) Add(num topology.PortNum) { m[31-num/8] |= 1 << (num % 8) }

// Has reports whether a port is in the mask.
func (m *PortMask) Has(num topology.PortNum) bool { return m[31-num/8]&(1<<(num%8)) != 0 }

// SwitchCongestionLog is the start of a switch's log.
type SwitchCongestionLog struct {
	Type   uint8 // 1
	_      uint8
	Events uint16
	Timestamp
	Ports PortMask
}

// SwitchCongestion says when a switch marks packets.
type SwitchCongestion struct {
	// Valid says which of the fields a Set changes.
	Valid           SwitchSettings
	Victims, Starve PortMask
	Threshold       Threshold `bits:"4"`
	_               uint8     `bits:"4"`
	PacketSize      uint8
	StarveThreshold Threshold `bits:"4"`
	_               uint16    `bits:"12"`
	StarveDelay     uint16
	// MarkingRate is how many packets pass unmarked between two that are marked.
	MarkingRate uint16
}

// SwitchSettings is a set of the fields of [SwitchCongestion].
type SwitchSettings uint32

// The fields.
const (
	SetsVictims SwitchSettings = 1 << iota
	SetsStarve
	SetsThreshold // and PacketSize
	SetsStarveThreshold
	SetsMarkingRate
)

// Threshold is how eagerly a port marks: 0 never, and from 1 to 15 at ever shorter queues.
type Threshold uint8

// PortCongestionBlock is the settings of 32 ports of a switch. The modifier is the block.
type PortCongestionBlock [32]PortCongestion

// PortCongestion overrides [SwitchCongestion] at one port.
type PortCongestion struct {
	Valid       bool
	Starves     bool
	_           uint8     `bits:"2"`
	Threshold   Threshold `bits:"4"`
	PacketSize  uint8
	MarkingRate uint16
}

// AdapterCongestion says how an adapter's port answers BECNs.
type AdapterCongestion struct {
	_    uint16 `bits:"15"`
	BySL bool
	// Levels has a bit for each service level that a Set changes.
	Levels   uint16
	Settings [16]LevelCongestion
}

// LevelCongestion is how the QPs of one service level move through the table.
type LevelCongestion struct {
	Timer                      uint16 // in units of 1.024 µs
	Increase, Trigger, Minimum uint8
	_                          [3]byte
}

// CongestionTableBlock is 64 entries of the table of delays. The modifier is the block.
type CongestionTableBlock struct {
	Last    uint16 // the last entry that is valid, in the whole table
	_       uint16
	Entries [64]Delay
}

// Delay is the gap after each packet, in times that the packet takes: Multiplier over 2 to the power of Shift.
type Delay struct {
	Shift      uint8  `bits:"2"`
	Multiplier uint16 `bits:"14"`
}
