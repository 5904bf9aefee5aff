package verbs_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/ibfab/ibfab/verbs"
)

func connectedTypes(t *testing.T, test func(t *testing.T, a, b *node)) {
	for _, typ := range []verbs.QPType{verbs.RC, verbs.UC} {
		t.Run(typ.String(), func(t *testing.T) {
			a, b := pair(t, typ)
			test(t, a, b)
			a.expectQuiet()
			b.expectQuiet()
		})
	}
}

func TestSendGathersAndScatters(t *testing.T) {
	connectedTypes(t, func(t *testing.T, a, b *node) {
		fill(a.mem)
		ok(t, b.QP.PostRecv(verbs.RecvWR{ID: 2, SGEs: []verbs.SGE{b.mr.SGE(20000, 7), b.mr.SGE(0, 15000)}}))
		wc := a.do(verbs.SendWR{ID: 1, Op: verbs.OpSendImm, Imm: 0x01020304, SGEs: []verbs.SGE{a.mr.SGE(100, 9000), a.mr.SGE(3, 1000)}})
		equal(t, "send", wc, verbs.WC{ID: 1, QPN: a.QP.Num(), Op: verbs.WCSend, ByteLen: 10000})
		equal(t, "receive", b.wait(), verbs.WC{
			ID: 2, QPN: b.QP.Num(), Op: verbs.WCRecv, ByteLen: 10000,
			Flags: verbs.WithImm, Imm: 0x01020304, SrcQPN: a.QP.Num(), SLID: a.lid,
		})
		message, want := slices.Concat(a.mem[100:9100], a.mem[3:1003]), make([]byte, memoryLen)
		copy(want[20000:], message[:7])
		copy(want, message[7:])
		equal(t, "the bytes are right", bytes.Equal(b.mem, want), true)
	})
}

func TestWrite(t *testing.T) {
	connectedTypes(t, func(t *testing.T, a, b *node) {
		fill(a.mem)
		wc := a.do(verbs.SendWR{ID: 1, Op: verbs.OpWrite, SGEs: a.sges(5, 9000), Remote: b.mr.Remote(11)})
		equal(t, "write", wc, verbs.WC{ID: 1, QPN: a.QP.Num(), Op: verbs.WCWrite, ByteLen: 9000})

		ok(t, b.QP.PostRecv(verbs.RecvWR{ID: 3}))
		ok(t, a.do(verbs.SendWR{Op: verbs.OpWriteImm, Imm: 7, Inline: []byte("abc"), Remote: b.mr.Remote(0)}).Err())
		equal(t, "receive", b.wait(), verbs.WC{
			ID: 3, QPN: b.QP.Num(), Op: verbs.WCRecvWriteImm, ByteLen: 3,
			Flags: verbs.WithImm, Imm: 7, SrcQPN: a.QP.Num(), SLID: a.lid,
		})
		want := make([]byte, memoryLen)
		copy(want, "abc")
		copy(want[11:], a.mem[5:9005])
		equal(t, "the bytes are right", bytes.Equal(b.mem, want), true)
	})
}

func TestReadAtChosenAddresses(t *testing.T) {
	a, b := pair(t, verbs.RC)
	local := must(a.PD.RegisterMRAt(make([]byte, 9000), 1<<40, verbs.LocalWrite))
	remote := must(b.PD.RegisterMRAt(fill(make([]byte, 9100)), 0x7000, verbs.RemoteRead))
	equal(t, "address", remote.Addr(), 0x7000)
	equal(t, "SGE", local.SGE(8, 2), verbs.SGE{Addr: 1<<40 + 8, Length: 2, LKey: local.LKey()})

	read := verbs.SendWR{Op: verbs.OpRead, SGEs: []verbs.SGE{local.SGE(0, 9000)}, Remote: verbs.Remote{Addr: 0x7064, RKey: remote.RKey()}}
	equal(t, "read", a.do(read), verbs.WC{QPN: a.QP.Num(), Op: verbs.WCRead, ByteLen: 9000})
	equal(t, "the bytes are right", bytes.Equal(local.Bytes(), remote.Bytes()[100:]), true)

	read.Remote.Addr = 100
	equal(t, "an offset as the address", a.do(read).Status, verbs.RemoteAccessError)
}

func TestFenceWaitsForARead(t *testing.T) {
	a, b := pair(t, verbs.RC)
	fill(b.mem[:100])
	ok(t, a.QP.PostSend(
		verbs.SendWR{Op: verbs.OpRead, SGEs: a.sges(0, 100), Remote: b.mr.Remote(0)},
		verbs.SendWR{Op: verbs.OpWrite, Flags: verbs.Fence, SGEs: a.sges(0, 100), Remote: b.mr.Remote(100)},
	))
	ok(t, a.wait().Err())
	ok(t, a.wait().Err())
	equal(t, "the copy", b.mem[100:200], b.mem[:100])
}

func TestAtomics(t *testing.T) {
	a, b := pair(t, verbs.RC)
	for _, step := range []struct {
		wr              verbs.SendWR
		op              verbs.WCOp
		fetched, stored uint64
	}{
		{verbs.SendWR{Op: verbs.OpAtomicWrite, Operand: 1 << 40}, verbs.WCAtomicWrite, 0, 1 << 40},
		{verbs.SendWR{Op: verbs.OpFetchAdd, Operand: 2, SGEs: a.sges(0, 8)}, verbs.WCFetchAdd, 1 << 40, 1<<40 + 2},
		{verbs.SendWR{Op: verbs.OpCompareSwap, Compare: 3, Operand: 9, SGEs: a.sges(0, 8)}, verbs.WCCompareSwap, 1<<40 + 2, 1<<40 + 2},
		{verbs.SendWR{Op: verbs.OpCompareSwap, Compare: 1<<40 + 2, Operand: 9, SGEs: a.sges(0, 8)}, verbs.WCCompareSwap, 1<<40 + 2, 9},
	} {
		step.wr.Remote = b.mr.Remote(16)
		equal(t, step.wr.Op.String(), a.do(step.wr), verbs.WC{QPN: a.QP.Num(), Op: step.op, ByteLen: 8})
		equal(t, "fetched", binary.NativeEndian.Uint64(a.mem), step.fetched)
		equal(t, "stored", binary.NativeEndian.Uint64(b.mem[16:]), step.stored)
	}
}

func TestPostCopiesTheRequest(t *testing.T) {
	a, b := pair(t, verbs.RC)
	copy(a.mem, "two")
	a.moveTo(verbs.StateSQD) // Nothing is sent until the slices have been spoilt.
	inline, sges := []byte("one"), a.sges(0, 3)
	ok(t, a.QP.PostSend(
		verbs.SendWR{Op: verbs.OpWrite, Inline: inline, Remote: b.mr.Remote(0)},
		verbs.SendWR{Op: verbs.OpWrite, SGEs: sges, Remote: b.mr.Remote(3)},
	))
	clear(inline)
	clear(sges)
	a.expectQuiet()
	a.moveTo(verbs.StateRTS)
	ok(t, a.wait().Err())
	ok(t, a.wait().Err())
	equal(t, "memory", string(b.mem[:6]), "onetwo")
}

func TestDatagram(t *testing.T) {
	a, b := pair(t, verbs.UD)
	from, to := must(a.dev.QueryPort(1)).GIDs[0], must(b.dev.QueryPort(1)).GIDs[0]
	send := verbs.SendWR{Op: verbs.OpSend, Inline: []byte("hi"), RemoteQPN: b.QP.Num(), RemoteQKey: testQKey}
	want := verbs.WC{ID: 5, QPN: b.QP.Num(), Op: verbs.WCRecv, ByteLen: verbs.GRHLen + 2, SrcQPN: a.QP.Num(), SLID: a.lid, SL: 3}

	b.postRecv(5)
	send.AH = must(a.PD.CreateAH(verbs.AHAttr{Port: 1, DLID: b.lid, SL: 3}))
	ok(t, a.do(send).Err())
	equal(t, "receive", b.wait(), want)
	equal(t, "payload", string(b.mem[verbs.GRHLen:][:2]), "hi")

	b.postRecv(5)
	send.AH = must(a.PD.CreateAH(verbs.AHAttr{
		Port: 1, DLID: b.lid, SL: 3, Global: true, DGID: to, HopLimit: 9, TrafficClass: 0xab, FlowLabel: 0x12345,
	}))
	ok(t, a.do(send).Err())
	want.Flags = verbs.WithGRH
	equal(t, "global receive", b.wait(), want)
	equal(t, "version, class and flow", binary.BigEndian.Uint32(b.mem), 0x6ab12345)
	equal(t, "hop limit and GIDs", b.mem[7:verbs.GRHLen], slices.Concat([]byte{9}, from[:], to[:]))

	b.postRecv(5)
	send.RemoteQKey++
	ok(t, a.do(send).Err())
	b.expectQuiet()
}

func TestFailuresComeAsCompletions(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(a, b *node, wr *verbs.SendWR)
		status verbs.Status
		event  verbs.EventType // at the peer, if not zero
	}{
		"negative offset": {func(a, _ *node, wr *verbs.SendWR) { wr.SGEs = a.sges(-1, 8) }, verbs.LocalProtectionError, 0},
		"past the end":    {func(a, _ *node, wr *verbs.SendWR) { wr.SGEs = a.sges(1, memoryLen) }, verbs.LocalProtectionError, 0},
		"closed MR":       {func(a, _ *node, _ *verbs.SendWR) { ok(a.t, a.mr.Close()) }, verbs.LocalProtectionError, 0},
		"peer's MR":       {func(_, b *node, wr *verbs.SendWR) { wr.SGEs = b.sges(0, 8) }, verbs.LocalProtectionError, 0},
		"short atomic":    {func(a, _ *node, wr *verbs.SendWR) { wr.Op, wr.SGEs = verbs.OpFetchAdd, a.sges(0, 4) }, verbs.LocalLengthError, 0},
		"wrong R_Key": {
			func(_, _ *node, wr *verbs.SendWR) { wr.Remote.RKey = wr.Remote.RKey.Next() },
			verbs.RemoteAccessError, verbs.EventQPAccessError,
		},
		"misaligned atomic": {
			func(_, b *node, wr *verbs.SendWR) { wr.Op, wr.Remote = verbs.OpFetchAdd, b.mr.Remote(1) },
			verbs.RemoteInvalidRequest, verbs.EventQPRequestError,
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t, verbs.RC)
			wr := verbs.SendWR{ID: 9, Op: verbs.OpWrite, SGEs: a.sges(0, 8), Remote: b.mr.Remote(0)}
			c.spoil(a, b, &wr)
			wc := a.do(wr)
			equal(t, "completion", wc, verbs.WC{ID: 9, Status: c.status, VendorError: wc.VendorError, QPN: a.QP.Num()})
			equal(t, "state", a.state(), verbs.StateError)
			if c.event != 0 {
				b.expectEvent(verbs.Event{Type: c.event, QP: b.QP})
			}
			b.expectQuiet()
		})
	}
}

func TestWCErr(t *testing.T) {
	ok(t, verbs.WC{}.Err())
	wc := verbs.WC{ID: 9, QPN: 0x41, Status: verbs.RemoteAccessError, VendorError: 0x88}
	equal(t, "text", wc.Err().Error(), "verbs: work request 9 on QP 0x41: remote access error (status 10, vendor error 0x88)")
}

func TestOnlyACompletionFreesSlots(t *testing.T) {
	a, b := nodes(t, verbs.RC)
	a.replaceQP(verbs.QPConfig{MaxSendWRs: 3})
	ok(t, verbs.Connect(a.QP, b.QP))
	quiet, signaled := verbs.SendWR{Op: verbs.OpWrite}, verbs.SendWR{ID: 1, Op: verbs.OpWrite, Flags: verbs.Signaled}
	for range 3 {
		ok(t, a.QP.PostSend(quiet, quiet))
		refused(t, a.QP.PostSend(signaled, signaled), verbs.ErrQueueFull, "1 of 3 slots free")
		a.expectQuiet()
		equal(t, "ID", a.do(signaled).ID, 1)
	}
	ok(t, a.QP.PostSend(quiet, quiet, quiet))
	refused(t, a.QP.PostSend(signaled), verbs.ErrQueueFull, "0 of 3 slots free")

	a.moveTo(verbs.StateReset)
	b.moveTo(verbs.StateReset)
	ok(t, verbs.Connect(a.QP, b.QP))
	ok(t, a.QP.PostSend(quiet, quiet, signaled))
	ok(t, a.wait().Err())
}

// exchange returns a function that sends one message, with the literals that a program would write.
func exchange(t testing.TB, size int) func() {
	a, b := pair(t, verbs.RC)
	ctx := patient(t)
	return func() {
		var wcs [4]verbs.WC
		ok(t, b.QP.PostRecv(verbs.RecvWR{SGEs: []verbs.SGE{b.mr.SGE(0, size)}}))
		ok(t, a.QP.PostSend(verbs.SendWR{Op: verbs.OpSend, SGEs: []verbs.SGE{a.mr.SGE(0, size)}}))
		ok(t, must(a.CQ.Wait(ctx)).Err())
		if must(b.CQ.Poll(wcs[:])) != 1 {
			t.Fatal("the message has not arrived")
		}
	}
}

func TestPostAndPollDoNotAllocate(t *testing.T) {
	equal(t, "allocations", testing.AllocsPerRun(1000, exchange(t, 9000)), 0)
}

func BenchmarkSend(b *testing.B) {
	send := exchange(b, 8)
	for b.Loop() {
		send()
	}
}
