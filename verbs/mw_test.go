package verbs_test

import (
	"testing"

	"github.com/ibfab/ibfab/verbs"
)

// bind opens bytes 100 to 109 of the node's memory for writing, and returns the key.
func (n *node) bind(mw *verbs.MW, extra verbs.Access) verbs.RKey {
	n.t.Helper()
	key := must(mw.RKey()).Next()
	wc := n.do(verbs.SendWR{Op: verbs.OpBindMW, Bind: verbs.Binding{
		MW: mw, RKey: key, MR: n.mr, Addr: 100, Length: 10, Access: verbs.RemoteWrite | extra,
	}})
	equal(n.t, "bind", wc, verbs.WC{QPN: n.QP.Num(), Op: verbs.WCBindMW})
	equal(n.t, "key", must(mw.RKey()), key)
	return key
}

func (n *node) writeTo(addr verbs.Addr, key verbs.RKey) verbs.Status {
	return n.do(verbs.SendWR{Op: verbs.OpWrite, Inline: []byte("hi"), Remote: verbs.Remote{Addr: addr, RKey: key}}).Status
}

func TestWindowsGrantAndRevoke(t *testing.T) {
	for name, c := range map[string]struct {
		typ    verbs.MWType
		revoke func(a, b *node, mw *verbs.MW, key verbs.RKey)
	}{
		"type 1, empty bind": {verbs.MWType1, func(_, b *node, mw *verbs.MW, key verbs.RKey) {
			ok(b.t, b.do(verbs.SendWR{Op: verbs.OpBindMW, Bind: verbs.Binding{MW: mw, RKey: key.Next()}}).Err())
		}},
		"type 1, close": {verbs.MWType1, func(_, b *node, mw *verbs.MW, _ verbs.RKey) { ok(b.t, mw.Close()) }},
		"type 2, local invalidate": {verbs.MWType2, func(_, b *node, _ *verbs.MW, key verbs.RKey) {
			wc := b.do(verbs.SendWR{Op: verbs.OpLocalInvalidate, InvalidateRKey: key})
			equal(b.t, "invalidate", wc, verbs.WC{QPN: b.QP.Num(), Op: verbs.WCLocalInvalidate})
		}},
		"type 2, send with invalidate": {verbs.MWType2, func(a, b *node, _ *verbs.MW, key verbs.RKey) {
			b.postRecv(0)
			ok(a.t, a.do(verbs.SendWR{Op: verbs.OpSendInvalidate, InvalidateRKey: key}).Err())
			equal(b.t, "receive", b.wait(), verbs.WC{
				QPN: b.QP.Num(), Op: verbs.WCRecv, Flags: verbs.WithInvalidate, InvalidatedRKey: key, SrcQPN: a.QP.Num(), SLID: a.lid,
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t, verbs.RC)
			mw := must(b.PD.AllocMW(c.typ))
			key := b.bind(mw, 0)
			equal(t, "write", a.writeTo(108, key), verbs.Success)
			equal(t, "memory", string(b.mem[108:110]), "hi")
			refused(t, b.mr.Close(), verbs.ErrBusy, "windows")

			c.revoke(a, b, mw, key)
			equal(t, "write after revoking", a.writeTo(108, key), verbs.RemoteAccessError)
			ok(t, b.mr.Close())
		})
	}
}

func TestZeroBasedWindow(t *testing.T) {
	a, b := pair(t, verbs.RC)
	key := b.bind(must(b.PD.AllocMW(verbs.MWType2)), verbs.ZeroBased)
	equal(t, "write", a.writeTo(0, key), verbs.Success)
	equal(t, "memory", string(b.mem[100:102]), "hi")
	equal(t, "write over the end", a.writeTo(9, key), verbs.RemoteAccessError)
}

func TestBindNeedsTheWindowsOwnKey(t *testing.T) {
	a, _ := pair(t, verbs.RC)
	bind := verbs.Binding{MW: must(a.PD.AllocMW(verbs.MWType2)), RKey: a.mr.RKey(), MR: a.mr, Length: 1}
	equal(t, "status", a.do(verbs.SendWR{Op: verbs.OpBindMW, Bind: bind}).Status, verbs.BindError)
}

func TestNextKeyKeepsItsIndex(t *testing.T) {
	equal(t, "next", verbs.RKey(0x123400).Next(), 0x123401)
	equal(t, "wrapped", verbs.RKey(0x1234ff).Next(), 0x123400)
}
