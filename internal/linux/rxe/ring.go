//go:build linux

package rxe

import (
	"math/bits"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/abi"
)

// index is a position in a ring.
type index uint32

// ring has 2ⁿ slots of which one stays empty, so that equal indices mean "none".
// Storing an index publishes the slots before it: Go's atomics give the release
// and acquire that the provider pairs with.
type ring struct {
	block
	head     *abi.QueueBuf
	mask     index
	slotSize int
}

func (a *Arena) newRing(entries, entrySize int) (ring, error) {
	slots, log2Size := 1<<bits.Len(uint(entries)), bits.Len(uint(entrySize-1))
	b, err := a.allocate(abi.SizeOf[abi.QueueBuf]() + slots<<log2Size)
	if err != nil {
		return ring{}, err
	}
	r := ring{b, abi.View[abi.QueueBuf](b.memory), index(slots - 1), 1 << log2Size}
	*r.head = abi.QueueBuf{Log2ElemSize: uint32(log2Size), IndexMask: uint32(r.mask)}
	return r, nil
}

// Mapping tells the program where the ring is.
func (r *ring) Mapping() abi.MMInfo {
	return abi.MMInfo{Offset: uint64(r.offset), Size: uint32(len(r.memory))}
}

// Capacity returns how many entries the ring holds.
func (r *ring) Capacity() int { return int(r.mask) }

func (r *ring) slot(i index) []byte {
	return r.memory[abi.SizeOf[abi.QueueBuf]()+int(i&r.mask)*r.slotSize:][:r.slotSize]
}

func (r *ring) count(from, to index) int { return int((to - from) & r.mask) }

func (r *ring) producer() index     { return index(atomic.LoadUint32(&r.head.ProducerIndex)) }
func (r *ring) consumer() index     { return index(atomic.LoadUint32(&r.head.ConsumerIndex)) }
func (r *ring) setProducer(i index) { atomic.StoreUint32(&r.head.ProducerIndex, uint32(i&r.mask)) }
func (r *ring) setConsumer(i index) { atomic.StoreUint32(&r.head.ConsumerIndex, uint32(i&r.mask)) }

// resize moves n entries from an index on to the start of a new ring. The
// provider holds its lock meanwhile, and then maps the new ring in place of the old.
func (r *ring) resize(entries int, from index, n int) error {
	if n > entries {
		return unix.EINVAL
	}
	next, err := r.arena.newRing(entries, r.slotSize)
	if err != nil {
		return err
	}
	for i := range index(n) {
		copy(next.slot(i), r.slot(from+i))
	}
	next.setProducer(index(n))
	r.Free()
	*r = next
	return nil
}
