package verbs

import (
	"cmp"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// QPState is the state of a queue pair.
type QPState uint8

// The states of a QP.
const (
	StateReset QPState = iota
	StateInit          // receives can be posted
	StateRTR           // ready to receive
	StateRTS           // ready to send
	StateSQD           // send queue drain: no new send starts
	StateSQE           // send queue error: a UC or UD send has failed
	StateError         // all work is flushed
)

// String returns the name that libibverbs has for s, such as "RTS".
func (s QPState) String() string { return adapter.QPState(s).String() }

// MTU is the largest payload of a packet, in bytes.
type MTU int

// The five MTUs.
const (
	MTU256  MTU = 256
	MTU512  MTU = 512
	MTU1024 MTU = 1024
	MTU2048 MTU = 2048
	MTU4096 MTU = 4096
)

var mtuCodes = map[MTU]wire.MTU{
	MTU256: wire.MTU256, MTU512: wire.MTU512, MTU1024: wire.MTU1024, MTU2048: wire.MTU2048, MTU4096: wire.MTU4096,
}

func mtuOf(code wire.MTU) MTU {
	if !code.Valid() {
		return 0
	}
	return MTU(code.Bytes())
}

// AckTimeout encodes the wait for an acknowledgement: 4.096 µs × 2ⁿ for n up
// to 31, so that 14 is 67 ms. Zero waits for ever.
type AckTimeout uint8

// RNRTimer encodes how long a peer waits when it finds no receive posted: from
// 10 µs for 1, through 0.64 ms for 12, to 492 ms for 31. Zero is 655 ms.
type RNRTimer uint8

// RNRRetryForever is the [QPAttr.RNRRetry] that never gives up.
const RNRRetryForever = 7

// MigrationState says whether an RC or UC QP may move to its alternate path.
type MigrationState uint8

// The states of path migration.
const (
	// Migrated is the first state. Setting it moves an armed QP at once, and its peer with its next packet.
	Migrated MigrationState = iota
	// Rearm is set at both ends, once each has an alternate path.
	Rearm
	// Armed follows when a packet tells of the peer's Rearm. It cannot be set.
	// An armed QP that runs out of retries migrates instead of failing.
	Armed
)

// String returns the name that libibverbs has for s, such as "ARMED".
func (s MigrationState) String() string { return adapter.MigrationState(s).String() }

// AltPath is what takes the place of a QP's attributes of the same names when it migrates. Its port is that of AV.
type AltPath struct {
	AV        AHAttr
	PKeyIndex PKeyIndex
	Timeout   AckTimeout
}

// QPAttr is the attributes of a queue pair.
type QPAttr struct {
	State QPState
	// CurrentState makes [QP.Modify] fail unless the QP is in that state.
	CurrentState QPState
	// NotifyDrained asks for an [EventSQDrained] on the move to SQD.
	NotifyDrained bool
	// Draining, from [QP.Query], says that the move to SQD is still under way.
	Draining bool

	Port      topology.PortNum
	PKeyIndex PKeyIndex
	Access    Access // the operations that the peer may start
	QKey      QKey

	AV      AHAttr // the way to the peer
	PathMTU MTU
	DestQPN QPN
	SendPSN PSN
	RecvPSN PSN

	MaxRdAtomic     uint8 // reads and atomics that this end keeps outstanding
	MaxDestRdAtomic uint8 // and that it takes from the peer
	MinRNRTimer     RNRTimer
	Timeout         AckTimeout
	RetryCount      uint8 // 0 to 7
	RNRRetry        uint8 // 0 to 6, or RNRRetryForever

	AltPath        AltPath
	MigrationState MigrationState
}

// AttrMask selects fields of a [QPAttr].
type AttrMask uint32

// Each of these selects the field of the same name.
const (
	AttrState           AttrMask = 1 << 0
	AttrCurrentState    AttrMask = 1 << 1
	AttrNotifyDrained   AttrMask = 1 << 2
	AttrAccess          AttrMask = 1 << 3
	AttrPKeyIndex       AttrMask = 1 << 4
	AttrPort            AttrMask = 1 << 5
	AttrQKey            AttrMask = 1 << 6
	AttrAV              AttrMask = 1 << 7
	AttrPathMTU         AttrMask = 1 << 8
	AttrTimeout         AttrMask = 1 << 9
	AttrRetryCount      AttrMask = 1 << 10
	AttrRNRRetry        AttrMask = 1 << 11
	AttrRecvPSN         AttrMask = 1 << 12
	AttrMaxRdAtomic     AttrMask = 1 << 13
	AttrAltPath         AttrMask = 1 << 14
	AttrMinRNRTimer     AttrMask = 1 << 15
	AttrSendPSN         AttrMask = 1 << 16
	AttrMaxDestRdAtomic AttrMask = 1 << 17
	AttrMigrationState  AttrMask = 1 << 18
	AttrDestQPN         AttrMask = 1 << 20
)

// String lists the attributes by their names in libibverbs.
func (m AttrMask) String() string { return adapter.AttrMask(m).String() }

// check looks at what the adapter cannot, or does not, judge for itself.
func (a *QPAttr) check(mask AttrMask) error {
	if mask&AttrPathMTU != 0 && !mtuCodes[a.PathMTU].Valid() {
		return invalid("the path MTU is 256, 512, 1024, 2048 or 4096 bytes, not %d", a.PathMTU)
	}
	if mask&AttrAccess != 0 {
		return a.Access.check()
	}
	return nil
}

func (a *QPAttr) internal() adapter.QPAttr {
	return adapter.QPAttr{
		State: adapter.QPState(a.State), CurrentState: adapter.QPState(a.CurrentState), NotifyDrained: a.NotifyDrained,
		Port: a.Port, PKeyIndex: uint16(a.PKeyIndex), Access: adapter.Access(a.Access), QKey: wire.QKey(a.QKey),
		AV: a.AV.internal(), MTU: mtuCodes[a.PathMTU],
		DestQPN: wire.QPN(a.DestQPN), SendPSN: wire.PSN(a.SendPSN), RecvPSN: wire.PSN(a.RecvPSN),
		MaxReads: a.MaxRdAtomic, MaxDestReads: a.MaxDestRdAtomic,
		MinRNRTimer: wire.RNRTimer(a.MinRNRTimer), Timeout: adapter.AckTimeout(a.Timeout),
		RetryCount: a.RetryCount, RNRRetry: a.RNRRetry,
		Migration: adapter.MigrationState(a.MigrationState),
		Alternate: &adapter.AlternatePath{
			AV: a.AltPath.AV.internal(), PKeyIndex: uint16(a.AltPath.PKeyIndex), Timeout: adapter.AckTimeout(a.AltPath.Timeout),
		},
	}
}

func qpAttrOf(a adapter.QPAttr) QPAttr {
	alt := cmp.Or(a.Alternate, &adapter.AlternatePath{})
	return QPAttr{
		MigrationState: MigrationState(a.Migration),
		AltPath:        AltPath{AV: ahAttrOf(alt.AV), PKeyIndex: PKeyIndex(alt.PKeyIndex), Timeout: AckTimeout(alt.Timeout)},

		State: QPState(a.State), CurrentState: QPState(a.CurrentState), NotifyDrained: a.NotifyDrained, Draining: a.Draining,
		Port: a.Port, PKeyIndex: PKeyIndex(a.PKeyIndex), Access: Access(a.Access), QKey: QKey(a.QKey),
		AV: ahAttrOf(a.AV), PathMTU: mtuOf(a.MTU),
		DestQPN: QPN(a.DestQPN), SendPSN: PSN(a.SendPSN), RecvPSN: PSN(a.RecvPSN),
		MaxRdAtomic: a.MaxReads, MaxDestRdAtomic: a.MaxDestReads,
		MinRNRTimer: RNRTimer(a.MinRNRTimer), Timeout: AckTimeout(a.Timeout),
		RetryCount: a.RetryCount, RNRRetry: a.RNRRetry,
	}
}
