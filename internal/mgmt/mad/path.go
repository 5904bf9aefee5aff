package mad

import (
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// PathRecord is all that a sender needs to know to reach a port or a group (15.2.5.16).
type PathRecord struct {
	ServiceID  [2]uint32 `components:"each"`
	DGID, SGID wire.GID
	DLID, SLID wire.LID
	PathTraits
	// Preference is 0 for the best paths.
	Preference uint8
}

// PathTraits are what a path has besides its ends.
type PathTraits struct {
	Raw              bool
	_                uint8  `bits:"3"`
	FlowLabel        uint32 `bits:"20"`
	HopLimit, TClass uint8
	Reversible       bool
	// Paths, in a request, is the most that are wanted between two ports, or for a [MultiPathRecord] in all.
	Paths            uint8 `bits:"7"`
	PKey             wire.PKey
	QoSClass         uint16        `bits:"12"`
	SL               wire.SL       `bits:"4"`
	MTUSelector      Selector      `bits:"2"`
	MTU              wire.MTU      `bits:"6"`
	RateSelector     Selector      `bits:"2"`
	Rate             Rate          `bits:"6"`
	LifetimeSelector Selector      `bits:"2"`
	Lifetime         wire.Lifetime `bits:"6"`
}

// The components of a [PathRecord]. A value counts only with its selector, so the two have one name.
const (
	PathServiceID  ComponentMask = 3 << 0
	PathDGID       ComponentMask = 1 << 2
	PathSGID       ComponentMask = 1 << 3
	PathDLID       ComponentMask = 1 << 4
	PathSLID       ComponentMask = 1 << 5
	PathRaw        ComponentMask = 1 << 6
	PathFlowLabel  ComponentMask = 1 << 8
	PathHopLimit   ComponentMask = 1 << 9
	PathTClass     ComponentMask = 1 << 10
	PathReversible ComponentMask = 1 << 11
	PathPaths      ComponentMask = 1 << 12
	PathPKey       ComponentMask = 1 << 13
	PathSL         ComponentMask = 1 << 15
	PathMTU        ComponentMask = 3 << 16
	PathRate       ComponentMask = 3 << 18
	PathLifetime   ComponentMask = 3 << 20
)

// MultiPathRecord asks for paths from any of some ports to any of some others (15.2.5.20). Their GIDs follow it, the sources' first.
type MultiPathRecord struct {
	PathTraits
	ServiceIDHigh    uint8
	Independence     uint8 `bits:"2"`
	_                uint8 `bits:"6"`
	Sources, Targets uint8
	ServiceIDLow     [7]byte
}

// The components of a [MultiPathRecord] that follow its traits.
const (
	MultiPathServiceID ComponentMask = 1<<16 | 1<<21
	MultiPathCounts    ComponentMask = 3 << 19
)

// AsPath returns the record and its mask as those of a request for paths, without their ends.
func (r *MultiPathRecord) AsPath(mask ComponentMask) (PathRecord, ComponentMask) {
	const traits, firstTrait = 1<<16 - 1, 6
	id := append([]byte{r.ServiceIDHigh}, r.ServiceIDLow[:]...)
	pathMask := mask & traits << firstTrait
	if mask.Has(MultiPathServiceID) {
		pathMask |= PathServiceID
	}
	return PathRecord{ServiceID: [2]uint32{be.Uint32(id), be.Uint32(id[4:])}, PathTraits: r.PathTraits}, pathMask
}

// MemberRecord is a multicast group, and one port's part in it: the specification's MCMemberRecord (15.2.5.17).
type MemberRecord struct {
	MGID, PortGID    wire.GID
	QKey             wire.QKey
	MLID             wire.LID
	MTUSelector      Selector `bits:"2"`
	MTU              wire.MTU `bits:"6"`
	TClass           uint8
	PKey             wire.PKey
	RateSelector     Selector      `bits:"2"`
	Rate             Rate          `bits:"6"`
	LifetimeSelector Selector      `bits:"2"`
	Lifetime         wire.Lifetime `bits:"6"`
	SL               wire.SL       `bits:"4"`
	FlowLabel        uint32        `bits:"20"`
	HopLimit         uint8
	Scope            uint8     `bits:"4"`
	JoinState        JoinState `bits:"4"`
	// Proxy says that another port asked for the join.
	Proxy bool
}

// The components of a [MemberRecord].
const (
	MemberMGID      ComponentMask = 1 << 0
	MemberPortGID   ComponentMask = 1 << 1
	MemberQKey      ComponentMask = 1 << 2
	MemberMLID      ComponentMask = 1 << 3
	MemberMTU       ComponentMask = 3 << 4
	MemberTClass    ComponentMask = 1 << 6
	MemberPKey      ComponentMask = 1 << 7
	MemberRate      ComponentMask = 3 << 8
	MemberLifetime  ComponentMask = 3 << 10
	MemberSL        ComponentMask = 1 << 12
	MemberFlowLabel ComponentMask = 1 << 13
	MemberHopLimit  ComponentMask = 1 << 14
	MemberScope     ComponentMask = 1 << 15
	MemberJoinState ComponentMask = 1 << 16
	MemberProxy     ComponentMask = 1 << 17

	// MemberToJoin is what every join and leave must give, and MemberToCreate a join that makes its group.
	MemberToJoin   = MemberMGID | MemberPortGID | MemberJoinState
	MemberToCreate = MemberToJoin | MemberQKey | MemberTClass | MemberPKey | MemberSL | MemberFlowLabel
)

// JoinState is a set of ways to belong to a group.
type JoinState uint8

// The ways. A group lasts while it has a full member of either kind.
const (
	FullMember JoinState = 1 << iota
	NonMember
	SendOnlyNonMember
	SendOnlyFullMember
)

// Selector says how the value in a request is meant.
type Selector uint8

// The selectors. Best is the largest MTU or rate, and the shortest lifetime.
const (
	GreaterThan Selector = iota
	LessThan
	Exactly
	Best
)

// Rate encodes a link's nominal rate. The codes are in the order in which the rates came, so compare [Rate.Nominal].
type Rate uint8

// nominal is by code.
var nominal = [...]topology.Rate{
	2: 2.5e9, 10e9, 30e9, 5e9, 20e9, 40e9, 60e9, 80e9, 120e9, 14e9, 56e9, 112e9, 168e9,
	25e9, 100e9, 200e9, 300e9, 28e9, 50e9, 400e9, 600e9, 800e9, 1200e9,
}

// Nominal decodes r. It is 0 if r is no code.
func (r Rate) Nominal() topology.Rate {
	if int(r) < len(nominal) {
		return nominal[r]
	}
	return 0
}

// RateUpTo returns the fastest that is within a limit, or 0.
func RateUpTo(limit topology.Rate) (best Rate) {
	for code, rate := range nominal {
		if rate <= limit && rate > nominal[best] {
			best = Rate(code)
		}
	}
	return best
}
