package verbs_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ibfab/ibfab/verbs"
)

func (n *node) postWrites(ids ...verbs.WRID) {
	n.t.Helper()
	for _, id := range ids {
		ok(n.t, n.QP.PostSend(verbs.SendWR{ID: id, Op: verbs.OpWrite}))
	}
}

func (n *node) poll(limit int) (ids []verbs.WRID) {
	wcs := make([]verbs.WC, limit)
	for _, wc := range wcs[:must(n.CQ.Poll(wcs))] {
		ids = append(ids, wc.ID)
	}
	return ids
}

func TestPollAndResize(t *testing.T) {
	a, _ := pair(t, verbs.RC)
	ok(t, a.CQ.Resize(2))
	a.postWrites(1, 2)
	refused(t, a.CQ.Resize(1), verbs.ErrInvalid, "holds 2 completions")
	refused(t, a.CQ.Resize(1<<30), verbs.ErrInvalid, "a CQ has 1 to")
	ok(t, a.CQ.Resize(3))
	a.postWrites(3)
	equal(t, "no room", a.poll(0), nil)
	equal(t, "first", a.poll(2), []verbs.WRID{1, 2})
	equal(t, "second", a.poll(2), []verbs.WRID{3})
	equal(t, "third", a.poll(2), nil)
}

func TestOverrun(t *testing.T) {
	a, b := pair(t, verbs.RC)
	ok(t, a.CQ.Resize(1))
	a.postWrites(1, 2)
	a.expectEvent(verbs.Event{Type: verbs.EventCQError, CQ: a.CQ})
	a.expectEvent(verbs.Event{Type: verbs.EventQPFatal, QP: a.QP})
	equal(t, "what did fit", a.poll(2), []verbs.WRID{1})
	refused(t, errOf(a.CQ.Poll(make([]verbs.WC, 1))), verbs.ErrQueueFull, "overrun")
	refused(t, errOf(a.CQ.Wait(patient(t))), verbs.ErrQueueFull, "overrun")
	refused(t, a.CQ.WaitNotify(patient(t)), verbs.ErrQueueFull, "overrun")

	a.moveTo(verbs.StateReset)
	b.moveTo(verbs.StateReset)
	refused(t, verbs.Connect(b.QP, a.QP), verbs.ErrQueueFull, "overrun")
	equal(t, "the other QP's state", b.state(), verbs.StateReset)
}

func TestArming(t *testing.T) {
	a, b := pair(t, verbs.RC)
	notifies := func(flags verbs.SendFlags) bool {
		b.postRecv(0)
		ok(t, a.do(verbs.SendWR{Op: verbs.OpSend, Flags: flags}).Err())
		ok(t, b.wait().Err())
		return b.CQ.WaitNotify(impatient()) == nil
	}
	equal(t, "not armed", notifies(verbs.Solicited), false)
	ok(t, b.CQ.Arm(false))
	equal(t, "armed", notifies(0), true)
	equal(t, "spent", notifies(0), false)
	ok(t, b.CQ.Arm(true))
	equal(t, "not solicited", notifies(0), false)
	equal(t, "solicited", notifies(verbs.Solicited), true)

	ok(t, b.CQ.Arm(true))
	b.postRecv(0)
	b.moveTo(verbs.StateError)
	ok(t, b.CQ.WaitNotify(patient(t)))
	equal(t, "the error is still to be polled", b.wait().Status, verbs.FlushError)
}

// In these tests synctest.Wait returns only once every waiter is asleep, which
// one that spun never would be.

func TestEachWaiterGetsOneCompletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := pair(t, verbs.RC)
		ids := make(chan verbs.WRID)
		for range 4 {
			go func() { ids <- must(a.CQ.Wait(t.Context())).ID }()
		}
		synctest.Wait()
		ok(t, a.QP.PostSend(verbs.SendWR{ID: 1}, verbs.SendWR{ID: 2}, verbs.SendWR{ID: 4}, verbs.SendWR{ID: 8}))
		var got verbs.WRID
		for range 4 {
			got |= <-ids
		}
		equal(t, "IDs", got, 15)
	})
}

func TestWaitsWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t, verbs.RC)
		b.postRecv(0)
		ok(t, b.CQ.Arm(false))
		var waits sync.WaitGroup
		waits.Go(func() { equal(t, "notification", b.CQ.WaitNotify(t.Context()), nil) })
		waits.Go(func() { b.expectEvent(verbs.Event{Type: verbs.EventQPAccessError, QP: b.QP}) })
		synctest.Wait()
		a.writeTo(0, 0)
		waits.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		equal(t, "error", errOf(a.CQ.Wait(ctx)), context.DeadlineExceeded)
	})
}

func TestClosingEndsWaits(t *testing.T) {
	for _, what := range []string{"CQ", "device", "fabric"} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t)
			dev := must(f.Open("host0"))
			cq := must(dev.CreateCQ(1))
			cause := "the " + what + " is closed"
			var waits sync.WaitGroup
			for range 3 {
				waits.Go(func() { refused(t, errOf(cq.Wait(t.Context())), verbs.ErrClosed, cause) })
				waits.Go(func() { refused(t, cq.WaitNotify(t.Context()), verbs.ErrClosed, cause) })
				if what != "CQ" {
					waits.Go(func() { refused(t, errOf(dev.WaitEvent(t.Context())), verbs.ErrClosed, cause) })
				}
			}
			synctest.Wait()
			ok(t, map[string]func() error{"CQ": cq.Close, "device": dev.Close, "fabric": f.Close}[what]())
			waits.Wait()
		})
	}
}

func TestClosingAnObjectDropsItsEvents(t *testing.T) {
	a, _ := pair(t, verbs.RC)
	drain := func() {
		ok(t, a.QP.Modify(verbs.QPAttr{State: verbs.StateSQD, NotifyDrained: true}, verbs.AttrState|verbs.AttrNotifyDrained))
		a.moveTo(verbs.StateRTS)
	}
	first := a.QP
	drain()
	drain()
	a.replaceQP(verbs.QPConfig{})
	ok(t, verbs.Connect(a.QP, a.QP))
	drain()

	a.expectEvent(verbs.Event{Type: verbs.EventSQDrained, QP: first})
	ok(t, first.Close())
	a.expectEvent(verbs.Event{Type: verbs.EventSQDrained, QP: a.QP})
	a.expectQuiet()
}
