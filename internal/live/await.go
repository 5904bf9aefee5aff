package live

import (
	"errors"
	"slices"
	"time"
)

// The ways in which a wait can fail.
var (
	ErrStopped   = errors.New("the fabric has stopped")
	ErrUnsettled = errors.New("the built-in subnet manager has not settled")
)

// waiter is a goroutine that sleeps until something is true of the fabric.
type waiter struct {
	pending func() bool
	done    chan error
}

// await releases the lock, which the caller holds, until pending is false or limit has passed, and takes it again.
// Whoever runs the events asks pending after each budget, so a waiter never competes for the lock.
func (e *Engine) await(limit time.Duration, pending func() bool) (err error) {
	if e.stopped {
		return ErrStopped
	}
	w := &waiter{pending, make(chan error, 1)}
	e.waiters = append(e.waiters, w)
	e.Unlock()

	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case err = <-w.done:
	case <-timer.C:
		err = ErrUnsettled
	}

	e.Lock()
	e.waiters = slices.DeleteFunc(e.waiters, func(other *waiter) bool { return other == w })
	if len(w.done) > 0 { // The last event held the lock beyond the limit.
		return <-w.done
	}
	return err
}

func (e *Engine) wake() {
	e.waiters = slices.DeleteFunc(e.waiters, func(w *waiter) bool {
		if w.pending() {
			return false
		}
		w.done <- nil
		return true
	})
}

func (e *Engine) dismiss() {
	for _, w := range e.waiters {
		w.done <- ErrStopped
	}
	e.waiters = nil
}
