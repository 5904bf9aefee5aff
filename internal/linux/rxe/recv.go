//go:build linux

package rxe

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
)

// RecvQueue is an [adapter.RecvQueue]. The program owns the producer index, and moves it without a system call.
type RecvQueue struct {
	ring
	fetched index
}

// NewRecvQueue makes the receive queue of a QP or an SRQ.
func (a *Arena) NewRecvQueue(entries, sges int) (*RecvQueue, error) {
	r, err := a.newRing(entries, abi.SizeOf[abi.RecvWQE]()+sges*abi.SizeOf[abi.SGE]())
	return &RecvQueue{ring: r}, err
}

// Pending implements [adapter.RecvQueue].
func (q *RecvQueue) Pending() int { return q.count(q.fetched, q.producer()) }

// Fetch implements [adapter.RecvQueue].
func (q *RecvQueue) Fetch(w *adapter.RecvWR) bool {
	if q.Pending() == 0 {
		return false
	}
	slot := q.slot(q.fetched)
	wqe, _ := abi.Load[abi.RecvWQE](slot)
	w.ID = adapter.WRID(wqe.WRID)
	w.SGEs, w.Malformed = appendSGEs(w.SGEs[:0], slot[abi.SizeOf[abi.RecvWQE]():], wqe.DMA.NumSGE)
	q.fetched++
	q.setConsumer(q.fetched)
	return true
}

// Discard implements [adapter.RecvQueue].
func (q *RecvQueue) Discard() {
	q.fetched = q.producer()
	q.setConsumer(q.fetched)
}

// Resize moves the queue to a new ring. It fails with EINVAL if more are posted than that would hold.
func (q *RecvQueue) Resize(entries int) error {
	if err := q.resize(entries, q.fetched, q.Pending()); err != nil {
		return err
	}
	q.fetched = 0
	return nil
}
