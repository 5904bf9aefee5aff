package mad

import "github.com/ibfab/ibfab/internal/wire"

// The attributes that all classes share (13.4.8).
const (
	AttrClassPortInfo AttrID = 1
	AttrNotice        AttrID = 2
)

// ClassPortInfo says what an agent can do. Nothing here is redirected.
type ClassPortInfo struct {
	BaseVersion, ClassVersion Version
	Capabilities              uint16
	Capabilities2             uint32        `bits:"27"`
	ResponseTime              wire.Lifetime `bits:"5"`
	_                         [64]byte
}

// Notice is the news in a trap. A report adds its issuer's GID.
type Notice struct {
	Generic  bool
	Type     NoticeType `bits:"7"`
	Producer Producer   `bits:"24"`
	Trap     TrapNumber
	Issuer   wire.LID
	Toggle   bool
	Count    uint16 `bits:"15"`
	Details  [54]byte
}

// NoticeType is how grave the news is.
type NoticeType uint8

// The types.
const (
	Urgent        NoticeType = 1
	Security      NoticeType = 2
	SubnetChange  NoticeType = 3
	Informational NoticeType = 4
)

// Producer is a [NodeType], or [ClassManager].
type Producer uint32

// ClassManager is the producer of the subnet manager's own notices.
const ClassManager Producer = 4

// TrapNumber says what has happened, and so what a notice's details are (14.2.5.1).
type TrapNumber uint16

// The traps.
const (
	PortAppeared        TrapNumber = 64
	PortVanished        TrapNumber = 65
	GroupCreated        TrapNumber = 66
	GroupDeleted        TrapNumber = 67
	LinkChanged         TrapNumber = 128
	CapabilitiesChanged TrapNumber = 144
	BadMKey             TrapNumber = 256
	BadPKey             TrapNumber = 257
	BadQKey             TrapNumber = 258
)

// placed is details as part of their notice, since they begin in the middle of a word.
type placed[T any] struct {
	_     [10]byte
	Value T
}

// NewNotice returns a generic notice with its details, which are one of the types below.
func NewNotice[T any](trap TrapNumber, t NoticeType, by Producer, issuer wire.LID, details T) Notice {
	var b [64]byte
	Encode(b[:], &placed[T]{Value: details})
	return Notice{Generic: true, Type: t, Producer: by, Trap: trap, Issuer: issuer, Details: [54]byte(b[10:])}
}

// AboutGID is the details of traps 64 to 67.
type AboutGID struct {
	_   [6]byte
	GID wire.GID
}

// AboutSwitch is the details of [LinkChanged].
type AboutSwitch struct{ LID wire.LID }

// AboutCapabilities is the details of [CapabilitiesChanged].
type AboutCapabilities struct {
	_             uint16
	LID           wire.LID
	_             uint16
	Capabilities  wire.PortCapabilities
	_             uint16
	Capabilities2 Capabilities2
}

// CapabilitiesNotice returns the trap by which a port says what it can do now.
func CapabilitiesNotice(by NodeType, port *PortInfo) Notice {
	about := AboutCapabilities{LID: port.LID, Capabilities: port.Capabilities, Capabilities2: port.Capabilities2}
	return NewNotice(CapabilitiesChanged, Informational, Producer(by), port.LID, about)
}

// AboutMKey is the details of [BadMKey].
type AboutMKey struct {
	_            uint16
	From, DRSLID wire.LID
	Method       Method
	_            uint8
	Attribute    AttrID
	Modifier     Modifier
	Key          Key
}

// AboutKey is the details of [BadPKey] and [BadQKey].
type AboutKey struct {
	_              uint16
	From, To       wire.LID
	Key            uint32
	SL             wire.SL  `bits:"4"`
	_              uint8    `bits:"4"`
	FromQP         wire.QPN `bits:"24"`
	_              uint8
	ToQP           wire.QPN `bits:"24"`
	FromGID, ToGID wire.GID
}
