package adapter_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
)

func groupNumber(n int) adapter.Group {
	return adapter.Group{GID: wire.GID{0xff, 14: byte(n >> 8), byte(n)}, LID: wire.FirstMulticastLID + 1}
}

func TestLimitsOfGroups(t *testing.T) {
	r := newRig(small, 1, 0)
	n := r.node(0, nil, 1)
	newQP := func() *adapter.QP { return r.endIn(t, n, wire.UD, adapter.Reset).qp }
	many := newQP()
	for i := range adapter.MaxGroups {
		check(many.Attach(groupNumber(i)))
	}
	for range adapter.MaxAttached - 1 {
		check(newQP().Attach(groupNumber(0)))
	}
	late := newQP()
	for _, g := range []int{0, adapter.MaxGroups} {
		if err := late.Attach(groupNumber(g)); !errors.Is(err, adapter.ErrExhausted) {
			t.Errorf("group %d: %v", g, err)
		}
	}
	many.DetachAll()
	if err := errors.Join(many.Destroy(), late.Attach(groupNumber(0))); err != nil || n.Usage().Groups != 1 {
		t.Errorf("%d groups are left, and the error is %v", n.Usage().Groups, err)
	}
}

func TestLoopbackHasItsSendersLIDAndLeaksNothing(t *testing.T) {
	r := routedRig(small, routing.Options{LMC: 2})
	ledger, g := r.keepLedger(), groupNumber(1)
	var got []adapter.Completion
	n := r.node(0, make(adapter.Slice, 100), 100)
	e := n.end(adapter.QPConfig{Service: wire.UD, SendCQ: n.cq(onCompletion(func(c adapter.Completion) { got = append(got, c) }))})
	e.raise(adapter.ReadyToSend)
	check(e.qp.Attach(g))
	ah := must(n.pd.CreateAH(adapter.AddressVector{Port: 1, DLID: g.LID, SrcPathBits: 2, Global: true, DGID: g.GID}))
	for range 3 {
		e.postRecv(&adapter.RecvWR{SGEs: []adapter.SGE{n.sge(0, 50)}})
		check(e.post(&adapter.SendWR{Op: adapter.OpSend, SGEs: []adapter.SGE{n.sge(60, 10)}, AH: ah, RemoteQPN: wire.MaxQPN, RemoteQKey: testQKey}))
	}
	r.settle(t)
	want := adapter.Completion{Op: adapter.CompletedRecv, ByteLen: 50, QPN: e.qp.Num(), SrcQPN: e.qp.Num(), SLID: e.port().LID + 2, Flags: adapter.WithGRH, Port: 1}
	if !slices.Equal(got, []adapter.Completion{want, want, want}) {
		t.Errorf("got %+v\nwant three of %+v", got, want)
	}
	if err := ledger.balance(); err != nil {
		t.Error(err)
	}
}
