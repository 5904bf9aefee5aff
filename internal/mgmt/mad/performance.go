package mad

import "github.com/ibfab/ibfab/topology"

// The attributes of performance management (16.1).
const (
	AttrPortCounters         AttrID = 0x12
	AttrReceiveErrorDetails  AttrID = 0x15
	AttrDiscardDetails       AttrID = 0x16
	AttrPortCountersExtended AttrID = 0x1d
)

// What a performance agent can do, in its [ClassPortInfo].
const (
	CountsAllPorts   = 1 << 8
	Counts64Bits     = 1 << 9
	CountsWaiting    = 1 << 12
	CountsErrorsWide = 1 << 1 // among the second capabilities
)

// AllPorts selects the sum over a switch's ports.
const AllPorts topology.PortNum = 255

// Selection begins each attribute of counters. A Set resets those whose bit it has, in the order of their fields.
type Selection struct {
	_        uint8
	Port     topology.PortNum
	Counters uint16
}

// PortCounters stop at their highest values. Data is in 4-byte words, and waiting in ticks.
type PortCounters struct {
	Selection
	SymbolErrors                                   uint16
	LinkRecoveries, LinkDowned                     uint8
	ReceiveErrors, RemoteErrors, RelayErrors       uint16
	Discards                                       uint16
	SendConstraintErrors, ReceiveConstraintErrors  uint8
	Counters2                                      uint8 // the bits of Selection, from Waiting on
	IntegrityErrors, Overruns                      uint8 `bits:"4"`
	_                                              uint16
	VL15Dropped                                    uint16
	SentData, ReceivedData, SentPkts, ReceivedPkts uint32
	Waiting                                        uint32
}

// PortCountersExtended are the same counts in 64 bits.
type PortCountersExtended struct {
	Selection
	Counters2 uint32 // the bits of Selection, for Errors
	Traffic   [8]uint64
	Errors    [14]uint64
}

// Details split up a counter of errors.
type Details struct {
	Selection
	Counts [6]uint16
}
