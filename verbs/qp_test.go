package verbs_test

import (
	"testing"

	"github.com/ibfab/ibfab/verbs"
)

const (
	toInit = verbs.AttrState | verbs.AttrPort | verbs.AttrPKeyIndex | verbs.AttrAccess
	toRTR  = verbs.AttrState | verbs.AttrAV | verbs.AttrPathMTU | verbs.AttrDestQPN | verbs.AttrRecvPSN |
		verbs.AttrMaxDestRdAtomic | verbs.AttrMinRNRTimer
	toRTS = verbs.AttrState | verbs.AttrSendPSN | verbs.AttrMaxRdAtomic | verbs.AttrTimeout | verbs.AttrRetryCount | verbs.AttrRNRRetry
)

// climb takes an RC QP from RESET to attr.State.
func (n *node) climb(attr verbs.QPAttr) {
	n.t.Helper()
	for i, mask := range []verbs.AttrMask{toInit, toRTR, toRTS}[:attr.State] {
		attr.State = verbs.StateInit + verbs.QPState(i)
		ok(n.t, n.QP.Modify(attr, mask))
		equal(n.t, "state", n.state(), attr.State)
	}
}

func attrFor(peer *node, state verbs.QPState) verbs.QPAttr {
	return verbs.QPAttr{
		State: state, CurrentState: state, Port: 1, Access: verbs.RemoteWrite,
		AV: verbs.AHAttr{
			Port: 1, DLID: peer.lid, SL: 2,
			Global: true, DGID: must(peer.dev.QueryPort(1)).GIDs[0], HopLimit: 8, TrafficClass: 9, FlowLabel: 10,
		},
		PathMTU: verbs.MTU512, DestQPN: peer.QP.Num(), SendPSN: 0xfffffe, RecvPSN: 0xfffffe,
		MaxRdAtomic: 3, MaxDestRdAtomic: 4, MinRNRTimer: 5, Timeout: 6, RetryCount: 1, RNRRetry: 2,
	}
}

func TestModifyAndQuery(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	equal(t, "a new QP", must(a.QP.Query()), verbs.QPAttr{})
	want := attrFor(b, verbs.StateRTS)
	a.climb(want)
	b.climb(attrFor(a, verbs.StateRTR))
	equal(t, "attributes", must(a.QP.Query()), want)

	ok(t, a.do(verbs.SendWR{Op: verbs.OpWrite, SGEs: a.sges(0, 5*512), Remote: b.mr.Remote(0)}).Err())
	b.expectEvent(verbs.Event{Type: verbs.EventEstablished, QP: b.QP})
	want.SendPSN = 3
	equal(t, "attributes five packets later", must(a.QP.Query()), want)
	equal(t, "the peer's PSN", must(b.QP.Query()).RecvPSN, 3)

	ok(t, a.QP.Modify(verbs.QPAttr{State: verbs.StateSQD, NotifyDrained: true}, verbs.AttrState|verbs.AttrNotifyDrained))
	a.expectEvent(verbs.Event{Type: verbs.EventSQDrained, QP: a.QP})
	a.moveTo(verbs.StateReset)
	equal(t, "a QP that was reset", must(a.QP.Query()), verbs.QPAttr{})
}

func TestModifyRefusals(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	refused(t, a.QP.Modify(attrFor(b, verbs.StateRTS), toRTS), verbs.ErrInvalid, "from RESET to RTS")
	a.climb(attrFor(b, verbs.StateInit))
	before, good := must(a.QP.Query()), attrFor(b, verbs.StateRTR)

	refused(t, a.QP.Modify(good, toRTR&^verbs.AttrDestQPN), verbs.ErrInvalid, "needs DEST_QPN")
	refused(t, a.QP.Modify(good, toRTR|verbs.AttrQKey), verbs.ErrInvalid, "does not take QKEY")
	refused(t, a.QP.Modify(good, toRTR|verbs.AttrAltPath), verbs.ErrInvalid, "in the alternate path, port 0 does not exist")
	for cause, spoil := range map[string]func(*verbs.QPAttr){
		"not 1500":         func(a *verbs.QPAttr) { a.PathMTU = 1500 },
		"state 9":          func(a *verbs.QPAttr) { a.State = 9 },
		"service level 16": func(a *verbs.QPAttr) { a.AV.SL = 16 },
		"GID index 1":      func(a *verbs.QPAttr) { a.AV.SGIDIndex = 1 },
		"limit of 16":      func(a *verbs.QPAttr) { a.MaxDestRdAtomic = 17 },
		"flags 0x100":      func(a *verbs.QPAttr) { a.Access = 0x100 },
	} {
		bad := good
		spoil(&bad)
		refused(t, a.QP.Modify(bad, toRTR|verbs.AttrAccess), verbs.ErrInvalid, cause)
	}
	equal(t, "attributes", must(a.QP.Query()), before)
}

func TestRetriesRunOut(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	a.climb(attrFor(b, verbs.StateRTS))
	equal(t, "to a QP in RESET", a.do(verbs.SendWR{Op: verbs.OpSend}).Status, verbs.RetryExceeded)

	a.moveTo(verbs.StateReset)
	a.climb(attrFor(b, verbs.StateRTS))
	b.climb(attrFor(a, verbs.StateRTS))
	equal(t, "to a QP with no receive", a.do(verbs.SendWR{Op: verbs.OpSend}).Status, verbs.RNRRetryExceeded)
}

func TestErrorStateFlushes(t *testing.T) {
	a, _ := pair(t, verbs.RC)
	a.postRecv(2)
	ok(t, a.QP.PostSend(verbs.SendWR{ID: 1, Op: verbs.OpSend})) // The peer has no receive.
	a.moveTo(verbs.StateError)
	a.postRecv(3)
	ok(t, a.QP.PostSend(verbs.SendWR{ID: 4, Op: verbs.OpSend}))
	for id := range verbs.WRID(4) {
		equal(t, "completion", a.wait(), verbs.WC{ID: id + 1, Status: verbs.FlushError, VendorError: 0xf5, QPN: a.QP.Num()})
	}
	a.expectQuiet()
}

func TestSendQueueErrorCanBeLeft(t *testing.T) {
	a, b := pair(t, verbs.UC)
	read := verbs.SendWR{Op: verbs.OpRead, SGEs: a.sges(0, 8), Remote: b.mr.Remote(0)}
	equal(t, "a read on UC", a.do(read).Status, verbs.LocalOperationError)
	equal(t, "state", a.state(), verbs.StateSQE)
	a.moveTo(verbs.StateRTS)
	equal(t, "write", a.writeTo(0, b.mr.RKey()), verbs.Success)
}

func TestConnectKeepsWhatInitSet(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	b.climb(attrFor(a, verbs.StateInit))
	b.postRecv(1)
	ok(t, verbs.Connect(a.QP, b.QP))
	got := must(a.QP.Query())
	equal(t, "defaults", got, verbs.QPAttr{
		State: verbs.StateRTS, CurrentState: verbs.StateRTS, Port: 1, Access: verbs.RemoteWrite | verbs.RemoteRead | verbs.RemoteAtomic,
		AV: verbs.AHAttr{Port: 1, DLID: b.lid}, PathMTU: verbs.MTU4096, DestQPN: b.QP.Num(), SendPSN: got.SendPSN, RecvPSN: got.RecvPSN,
		MaxRdAtomic: 16, MaxDestRdAtomic: 16, MinRNRTimer: 12, Timeout: 14, RetryCount: 7, RNRRetry: verbs.RNRRetryForever,
	})
	equal(t, "rights", must(b.QP.Query()).Access, verbs.RemoteWrite)
	ok(t, a.do(verbs.SendWR{Op: verbs.OpSend}).Err())
	equal(t, "receive", b.wait().ID, 1)
}

func TestConnectToItself(t *testing.T) {
	a, _ := nodes(t, verbs.RC)
	ok(t, verbs.Connect(a.QP, a.QP))
	equal(t, "write", a.writeTo(0, a.mr.RKey()), verbs.Success)
	equal(t, "memory", string(a.mem[:2]), "hi")
}

func TestConnectRefusals(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	_, stranger := nodes(t, verbs.RC)
	qp := func(typ verbs.QPType) *verbs.QP { return must(b.dev.CreateEndpoint(typ)).QP }
	closed := qp(verbs.RC)
	ok(t, closed.Close())
	ok(t, verbs.Connect(b.QP, qp(verbs.RC)))

	refused(t, verbs.Connect(a.QP, nil), verbs.ErrInvalid, "nil")
	refused(t, verbs.Connect(nil, a.QP), verbs.ErrInvalid, "nil")
	refused(t, verbs.Connect(a.QP, stranger.QP), verbs.ErrInvalid, "different fabrics")
	refused(t, verbs.Connect(a.QP, qp(verbs.UC)), verbs.ErrInvalid, "not RC and UC")
	refused(t, verbs.Connect(qp(verbs.UD), qp(verbs.UD)), verbs.ErrInvalid, "not UD and UD")
	refused(t, verbs.Connect(a.QP, closed), verbs.ErrClosed, "the QP is closed")
	refused(t, verbs.Connect(a.QP, b.QP), verbs.ErrInvalid, "is in RTS")
	equal(t, "state", a.state(), verbs.StateReset)
}

func TestSRQ(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	srq := must(b.PD.CreateSRQ(verbs.SRQConfig{MaxWRs: 3, MaxSGEs: 1}))
	for i := range 3 {
		ok(t, srq.PostRecv(verbs.RecvWR{ID: verbs.WRID(i), SGEs: b.sges(i, 1)}))
	}
	refused(t, srq.PostRecv(verbs.RecvWR{}), verbs.ErrQueueFull, "0 of 3 slots")
	refused(t, srq.SetLimit(4), verbs.ErrInvalid, "0 to 3")
	refused(t, srq.SetLimit(-1), verbs.ErrInvalid, "0 to 3")
	ok(t, srq.SetLimit(2))

	for i, limit := range []int{2, 0} {
		a.replaceQP(verbs.QPConfig{SignalAll: true})
		b.replaceQP(verbs.QPConfig{SRQ: srq})
		ok(t, verbs.Connect(a.QP, b.QP))
		ok(t, a.do(verbs.SendWR{Op: verbs.OpSend, Inline: []byte{'a' + byte(i)}}).Err())
		wc := b.wait()
		equal(t, "receive", wc.ID, verbs.WRID(i))
		equal(t, "QP", wc.QPN, b.QP.Num())
		equal(t, "limit", must(srq.Limit()), limit)
	}
	equal(t, "memory", string(b.mem[:2]), "ab")
	b.expectEvent(verbs.Event{Type: verbs.EventSRQLimit, SRQ: srq})

	refused(t, b.QP.PostRecv(verbs.RecvWR{}), verbs.ErrInvalid, "from an SRQ")
	refused(t, srq.Close(), verbs.ErrBusy, "2 QPs")
	b.moveTo(verbs.StateError)
	b.expectEvent(verbs.Event{Type: verbs.EventLastWQE, QP: b.QP})
	b.expectQuiet()
}
