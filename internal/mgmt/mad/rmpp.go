package mad

// RMPP is a MAD of a class that can send a long message in segments (13.6).
type RMPP MAD

// RMPPSize is where the RMPP header ends.
const RMPPSize = HeaderSize + 12

// RMPPVersion is the only version.
const RMPPVersion = 1

// RMPPType is a kind of RMPP packet.
type RMPPType uint8

// The kinds.
const (
	Segment RMPPType = iota + 1
	Ack
	Stop
	Abort
)

// RMPPFlags describe a packet.
type RMPPFlags uint8

// The flags. Without Active the MAD stands alone.
const (
	Active RMPPFlags = 1 << iota
	First
	Last
)

// RMPPStatus says why a transfer was stopped or aborted.
type RMPPStatus uint8

// The reasons that are given here.
const (
	NoResources       RMPPStatus = 1
	TookTooLong       RMPPStatus = 118
	InconsistentLast  RMPPStatus = 119
	InconsistentFirst RMPPStatus = 120
	BadRMPPType       RMPPStatus = 121
	WindowTooSmall    RMPPStatus = 122
	SegmentTooLarge   RMPPStatus = 123
	BadRMPPVersion    RMPPStatus = 125
	TooManyRetries    RMPPStatus = 126
)

// IsSegmented reports whether m is part of an RMPP transfer, or a whole message for one.
func (m MAD) IsSegmented() bool { return m.Class().HasRMPP() && RMPP(m).Has(Active) }

// Version returns the protocol's version.
func (r RMPP) Version() Version { return Version(r[24]) }

// Type returns the kind of packet.
func (r RMPP) Type() RMPPType { return RMPPType(r[25]) }

// Has reports whether a flag is set.
func (r RMPP) Has(f RMPPFlags) bool { return RMPPFlags(r[26])&f != 0 }

// Number returns that of a segment, from 1, or of the last that an ACK covers.
func (r RMPP) Number() int { return int(be.Uint32(r[28:])) }

// Extent is the length in a first or last segment, and in an ACK the last segment that may be sent.
func (r RMPP) Extent() int { return int(be.Uint32(r[32:])) }

// SetHeader writes an active header.
func (r RMPP) SetHeader(t RMPPType, flags RMPPFlags, status RMPPStatus, number, extent int) {
	const noResponseTime = 0x1f << 3
	r[24], r[25], r[26], r[27] = RMPPVersion, byte(t), noResponseTime|byte(flags|Active), byte(status)
	be.PutUint32(r[28:], uint32(number))
	be.PutUint32(r[32:], uint32(extent))
}
