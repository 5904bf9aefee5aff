//go:build linux

package rxe

import (
	"encoding/binary"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
)

// CompletionQueue is an [adapter.CompletionQueue]. The program owns the consumer index.
type CompletionQueue struct {
	ring
	pushed index
}

// NewCompletionQueue makes a completion queue.
func (a *Arena) NewCompletionQueue(entries int) (*CompletionQueue, error) {
	r, err := a.newRing(entries, abi.SizeOf[abi.WC]())
	return &CompletionQueue{ring: r}, err
}

// Push implements [adapter.CompletionQueue].
func (q *CompletionQueue) Push(c adapter.Completion) bool {
	if q.count(q.consumer(), q.pushed) == q.Capacity() {
		return false
	}
	wc := abi.WC{
		WRID: uint64(c.ID), Status: uint32(c.Status), Opcode: uint32(c.Op), VendorErr: uint32(c.Vendor),
		ByteLen: c.ByteLen, QPNum: uint32(c.QPN), SrcQP: uint32(c.SrcQPN), WCFlags: uint32(c.Flags),
		PKeyIndex: c.PKeyIndex, SLID: uint16(c.SLID), SL: uint8(c.SL), DLIDPathBits: c.DLIDPathBits, PortNum: uint8(c.Port),
	}
	if c.Flags&adapter.WithInvalidate != 0 {
		binary.NativeEndian.PutUint32(wc.Ex[:], uint32(c.Invalidated))
	} else {
		binary.BigEndian.PutUint32(wc.Ex[:], c.Imm)
	}
	copy(q.slot(q.pushed), abi.Bytes(&wc))
	q.pushed++
	q.setProducer(q.pushed)
	return true
}

// Resize moves the queue to a new ring. It fails with EINVAL if more are unpolled than that would hold.
func (q *CompletionQueue) Resize(entries int) error {
	oldest := q.consumer()
	unpolled := q.count(oldest, q.pushed)
	if err := q.resize(entries, oldest, unpolled); err != nil {
		return err
	}
	q.pushed = index(unpolled)
	return nil
}
