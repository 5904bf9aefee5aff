package adapter_test

import (
	"errors"
	"math"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/wire"
)

type destroyer interface{ Destroy() error }

func TestObjectsInUseRefuseDestruction(t *testing.T) {
	r := newRig(small, 1, 0)
	n := r.node(0, nil, 100)
	cq, srq := n.cq(&adapter.CompletionFIFO{Capacity: 1}), must(n.pd.CreateSRQ(&adapter.RecvFIFO{}, nil))
	mw, ah := must(n.pd.AllocMW(adapter.WindowType2)), must(n.pd.CreateAH(adapter.AddressVector{Port: 1}))
	e := n.end(adapter.QPConfig{Service: wire.RC, SendCQ: cq, SRQ: srq})
	connect(e, e)
	check(e.post(&adapter.SendWR{
		Op: adapter.OpBind, RKey: mw.RKey(), Bind: adapter.Binding{Window: mw.RKey(), Region: n.mr.LKey(), Length: 1},
	}))
	r.settle(t)

	for _, object := range []destroyer{n.pd, n.mr, cq, srq} {
		if err := object.Destroy(); !errors.Is(err, adapter.ErrBusy) {
			t.Errorf("destroying a %T in use: %v", object, err)
		}
	}
	if got, want := n.Usage(), (adapter.Usage{PDs: 1, MRs: 1, MWs: 1, CQs: 1, QPs: 1, SRQs: 1, AHs: 1}); got != want {
		t.Errorf("usage is %+v, want %+v", got, want)
	}
	for _, object := range []destroyer{e.qp, cq, srq, mw, n.mr, ah} {
		if n.pd.Destroy() == nil {
			t.Fatalf("the PD was destroyed before its %T", object)
		}
		check(object.Destroy())
	}
	check(n.pd.Destroy())
	if got := n.Usage(); got != (adapter.Usage{}) {
		t.Errorf("usage is %+v at the end", got)
	}
}

func TestRegionsThatAreRefused(t *testing.T) {
	n := newRig(small, 1, 0).node(0, nil, 1)
	for _, region := range []adapter.Region{
		{},
		{Length: 1, Access: adapter.RemoteWrite},
		{Length: 1, Access: adapter.RemoteAtomic},
		{Length: 1, Access: adapter.ZeroBased << 1},
		{Length: 2, Addr: math.MaxUint64},
		{Length: 2, IOVA: math.MaxUint64},
	} {
		if _, err := n.pd.RegisterMR(region); !errors.Is(err, adapter.ErrInvalid) {
			t.Errorf("%+v: %v", region, err)
		}
	}
}

func TestQueuesThatAreRefused(t *testing.T) {
	r := newRig(small, 1, 0)
	here, there := r.node(0, nil, 1), r.node(1, nil, 1)
	_, foreign := here.pd.CreateQP(adapter.QPConfig{SendCQ: here.cq(nil), RecvCQ: there.cq(nil)})
	for i, err := range []error{
		foreign,
		adapter.CheckCQSize(0), adapter.CheckCQSize(adapter.MaxCQEs + 1),
		adapter.CheckSRQSize(0, 1), adapter.CheckSRQSize(1, adapter.MaxSGEs+1),
		adapter.QPCaps{SendWRs: -1}.Check(), adapter.QPCaps{Inline: adapter.MaxInline + 1}.Check(),
	} {
		if !errors.Is(err, adapter.ErrInvalid) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestPDsRunOut(t *testing.T) {
	n := newRig(small, 1, 0).node(0, nil, 1)
	for n.Usage().PDs < adapter.MaxPDs {
		must(n.AllocPD())
	}
	if _, err := n.AllocPD(); !errors.Is(err, adapter.ErrExhausted) {
		t.Errorf("one PD too many: %v", err)
	}
}

// A packet that is late for one QP must not reach another.
func TestQPNumbersAreNotReused(t *testing.T) {
	r := newRig(small, 1, 0)
	n := r.node(0, nil, 1)
	seen := map[wire.QPN]bool{}
	for i := range 1000 {
		qp := r.endIn(t, n, wire.UD, adapter.Reset).qp
		if seen[qp.Num()] {
			t.Fatalf("QP %#x came twice", qp.Num())
		}
		seen[qp.Num()] = true
		if i%10 != 0 {
			check(qp.Destroy())
		}
	}
}
