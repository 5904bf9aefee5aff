package mad

import (
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// PortInfo describes a port. The modifier is its number. In a Set, a zero
// state, width or speed leaves that as it is.
type PortInfo struct {
	MKey           Key
	Prefix         wire.SubnetPrefix
	LID, SMLID     wire.LID
	Capabilities   wire.PortCapabilities
	DiagCode       uint16
	MKeyLease      uint16 // in seconds; 0 is for ever
	LocalPort      topology.PortNum
	WidthEnabled   Widths
	WidthSupported Widths
	WidthActive    Widths
	SpeedSupported uint8              `bits:"4"`
	State          wire.PortState     `bits:"4"`
	Physical       wire.PhysicalState `bits:"4"`
	DownDefault    wire.PhysicalState `bits:"4"`
	MKeyProtection Protection         `bits:"2"`
	_              uint8              `bits:"3"`
	LMC            topology.LMC       `bits:"3"`
	SpeedActive    uint8              `bits:"4"`
	SpeedEnabled   uint8              `bits:"4"`
	NeighbourMTU   wire.MTU           `bits:"4"`
	SMSL           wire.SL            `bits:"4"`
	LaneCap        LaneCount          `bits:"4"`
	InitType       uint8              `bits:"4"`

	HighLimit, HighCap, LowCap uint8 // of lane arbitration

	InitReply   uint8         `bits:"4"`
	MTUCap      wire.MTU      `bits:"4"`
	StallCount  uint8         `bits:"3"`
	HeadOfQueue wire.Lifetime `bits:"5"`
	Lanes       LaneCount     `bits:"4"`

	EnforceInbound, EnforceOutbound     bool
	FilterRawInbound, FilterRawOutbound bool

	MKeyViolations, PKeyViolations, QKeyViolations uint16

	GUIDCap          uint8
	ClientReregister bool
	SuppressTraps    uint8         `bits:"2"`
	SubnetTimeout    wire.Lifetime `bits:"5"`
	_                uint8         `bits:"3"`
	ResponseTime     wire.Lifetime `bits:"5"`
	PhysicalErrors   uint8         `bits:"4"`
	OverrunErrors    uint8         `bits:"4"`
	MaxCreditHint    uint16
	Extended2        struct {
		_         bool
		Active    uint8 `bits:"2"`
		Supported uint8 `bits:"2"`
		Enabled   uint8 `bits:"3"`
	}
	RoundTrip         uint32 `bits:"24"` // in units of 4 ns
	Capabilities2     Capabilities2
	ExtendedActive    uint8 `bits:"4"`
	ExtendedSupported uint8 `bits:"4"`
	_                 uint8 `bits:"3"`
	ExtendedEnabled   uint8 `bits:"5"`
}

// KnowsExtendedSpeeds is the bit of PortInfo's modifier by which a manager says so.
const KnowsExtendedSpeeds Modifier = 1 << 31

// Capabilities2 is the second CapabilityMask.
type Capabilities2 uint16

// The capabilities that a port may have here.
const (
	Has2X             Capabilities2 = 1 << 4
	HasHDR            Capabilities2 = 1 << 5
	HasNDR            Capabilities2 = 1 << 10
	HasExtendedSpeed2 Capabilities2 = 1 << 11
	HasXDR            Capabilities2 = 1 << 12
)

// Protection says what a Get may do without the M_Key (14.2.4.1).
type Protection uint8

// The levels. Level 3 is as 2.
const (
	ShowKey Protection = iota
	HideKey
	RefuseGet
)

// LaneCount encodes how many data lanes a port has: 1, 2, 4, 8 or 15.
type LaneCount uint8

// Count decodes it.
func (c LaneCount) Count() int { return min(15, 1<<c>>1) }

// Widths is a set of link widths.
type Widths uint8

// widths are in the order of their bits.
var widths = [...]topology.Width{1, 4, 8, 12, 2}

// WidthOf returns the set of one width.
func WidthOf(w topology.Width) Widths { return WidthsUpTo(w) &^ WidthsUpTo(w-1) }

// WidthsUpTo returns a width and the narrower ones.
func WidthsUpTo(most topology.Width) Widths { return Widths(upTo(widths[:], most)) }

// Widest returns the widest of the set, or 0.
func (set Widths) Widest() topology.Width { return highest(widths[:], uint8(set)) }

// upTo returns a bit for each value that is no more than most.
func upTo[T ~uint8](values []T, most T) (set uint8) {
	for bit, v := range values {
		if v <= most {
			set |= 1 << bit
		}
	}
	return set
}

// highest returns the highest of the values whose bit is set, or 0.
func highest[T ~uint8](values []T, set uint8) (best T) {
	for bit, v := range values {
		if set&(1<<bit) != 0 {
			best = max(best, v)
		}
	}
	return best
}

// Speeds is a set of link speeds. PortInfo spreads it over three fields, as the generations came.
type Speeds uint8

// speeds are in the order of their bits. FDR10 is no standard, and reads as QDR; GDR has no bit yet, and reads as XDR.
var speeds = [...]topology.Speed{
	topology.SDR, topology.DDR, topology.QDR, topology.FDR, topology.EDR, topology.HDR, topology.NDR, topology.XDR,
}

// SpeedsUpTo returns a speed and the slower ones.
func SpeedsUpTo(most topology.Speed) Speeds { return Speeds(upTo(speeds[:], most)) }

// Fastest returns the fastest of the set, or 0.
func (set Speeds) Fastest() topology.Speed { return highest(speeds[:], uint8(set)) }

func (set Speeds) split() (base, extended, extended2 uint8) {
	return uint8(set) & 7, uint8(set) >> 3 & 15, uint8(set) >> 7
}

func joinSpeeds(base, extended, extended2 uint8) Speeds {
	return Speeds(base&7 | extended&15<<3 | extended2<<7)
}

// SetSpeeds fills in all the fields of speed. Those of older generations show their fastest, for older readers.
func (p *PortInfo) SetSpeeds(supported, enabled Speeds, active topology.Speed) {
	p.SpeedSupported, p.ExtendedSupported, p.Extended2.Supported = supported.split()
	p.SpeedEnabled, p.ExtendedEnabled, p.Extended2.Enabled = enabled.split()
	base, extended, extended2 := SpeedsUpTo(active).split()
	p.SpeedActive, p.ExtendedActive, p.Extended2.Active = base&^(base>>1), extended&^(extended>>1), extended2
}

// Speed returns the speed that the link runs at.
func (p *PortInfo) Speed() topology.Speed {
	return joinSpeeds(p.SpeedActive, p.ExtendedActive, p.Extended2.Active).Fastest()
}

// EnabledSpeeds returns those that a Set enables, given those that were.
func (p *PortInfo) EnabledSpeeds(were, supported Speeds) Speeds {
	base, extended, extended2 := were.split()
	// Of each field, all ones means whatever is supported, and one less means none.
	set := func(field *uint8, to, ones uint8) {
		switch to {
		case 0:
		case ones - 1:
			*field = 0
		default:
			*field = to
		}
	}
	set(&base, p.SpeedEnabled, 15)
	set(&extended, p.ExtendedEnabled, 31)
	set(&extended2, p.Extended2.Enabled, 7)
	return joinSpeeds(base, extended, extended2) & supported
}
