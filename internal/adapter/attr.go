package adapter

import (
	"fmt"
	"strings"
	"time"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// QPState is the state of a queue pair (10.3.1).
type QPState uint8

// The states.
const (
	Reset QPState = iota
	Init
	ReadyToReceive
	ReadyToSend
	SendQueueDrain
	SendQueueError
	Error
)

func (s QPState) String() string {
	if s > Error {
		return fmt.Sprintf("state %d", uint8(s))
	}
	return [...]string{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"}[s]
}

func (s QPState) receives() bool { return s >= ReadyToReceive && s < Error }
func (s QPState) sends() bool    { return s == ReadyToSend || s == SendQueueDrain }

// AckTimeout encodes the wait for an acknowledgement: 4.096 µs × 2ⁿ, or for ever if zero.
type AckTimeout uint8

// Duration decodes t.
func (t AckTimeout) Duration() time.Duration { return 4096 * time.Nanosecond << t }

// QPAttr is the attributes of a queue pair.
type QPAttr struct {
	State QPState
	// CurrentState is the state that the caller of [QP.Modify] takes the QP to be in.
	CurrentState QPState
	// NotifyDrained asks for [EventSQDrained].
	NotifyDrained bool
	// Draining, in a query, says that the move to SQD is still under way.
	Draining bool

	Port      topology.PortNum
	MTU       wire.MTU
	PKeyIndex uint16
	Access    Access
	QKey      wire.QKey
	DestQPN   wire.QPN
	SendPSN   wire.PSN
	RecvPSN   wire.PSN

	MaxReads     uint8 // reads and atomics that this end keeps outstanding
	MaxDestReads uint8 // and that it takes from the peer
	MinRNRTimer  wire.RNRTimer
	Timeout      AckTimeout
	RetryCount   uint8
	RNRRetry     uint8
	Migration    MigrationState

	AV AddressVector
	// Alternate is nil until a path is loaded. The QP keeps a copy, which a query shares.
	Alternate *AlternatePath
}

// AttrMask selects fields of a [QPAttr].
type AttrMask uint32

// The attributes.
const (
	AttrState AttrMask = 1 << iota
	AttrCurrentState
	AttrNotifyDrained
	AttrAccess
	AttrPKeyIndex
	AttrPort
	AttrQKey
	AttrAV
	AttrMTU
	AttrTimeout
	AttrRetryCount
	AttrRNRRetry
	AttrRecvPSN
	AttrMaxReads
	AttrAltPath
	AttrMinRNRTimer
	AttrSendPSN
	AttrMaxDestReads
	AttrMigrationState
	AttrCaps
	AttrDestQPN
)

var attrNames = strings.Fields(`STATE CUR_STATE EN_SQD_ASYNC_NOTIFY ACCESS_FLAGS PKEY_INDEX PORT QKEY AV
	PATH_MTU TIMEOUT RETRY_CNT RNR_RETRY RQ_PSN MAX_QP_RD_ATOMIC ALT_PATH MIN_RNR_TIMER SQ_PSN
	MAX_DEST_RD_ATOMIC PATH_MIG_STATE CAP DEST_QPN`)

// String lists the attributes by their names in libibverbs.
func (m AttrMask) String() string {
	var names []string
	for bit, name := range attrNames {
		if m&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	if unknown := m >> len(attrNames) << len(attrNames); unknown != 0 {
		names = append(names, fmt.Sprintf("%#x", uint32(unknown)))
	}
	return strings.Join(names, ", ")
}

// Query returns the QP's attributes, with the PSNs as they stand now.
func (qp *QP) Query() QPAttr {
	attr := qp.attr
	attr.CurrentState = attr.State
	attr.SendPSN, attr.RecvPSN = qp.req.window.PSN(qp.req.window.Next()), qp.resp.order.Expected()
	return attr
}
