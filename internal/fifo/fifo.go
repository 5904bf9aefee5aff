// Package fifo is a queue in a ring that grows on demand, so that an idle queue
// costs nothing and a busy one stops allocating.
package fifo

// Queue is first in, first out. The zero value is empty.
type Queue[T any] struct {
	ring      []T // its length is a power of two
	head, len int32
}

// Len returns the number of elements.
func (q *Queue[T]) Len() int { return int(q.len) }

// At returns the element that has i others before it. The pointer is valid until the queue next grows.
func (q *Queue[T]) At(i int) *T { return &q.ring[(int(q.head)+i)&(len(q.ring)-1)] }

// Push appends v.
func (q *Queue[T]) Push(v T) { *q.Extend() = v }

// Extend appends an element for the caller to fill in. It holds whatever last
// had its place, so storage that the element points to can be used again.
func (q *Queue[T]) Extend() *T {
	if q.Len() == len(q.ring) {
		q.grow()
	}
	q.len++
	return q.At(q.Len() - 1)
}

func (q *Queue[T]) grow() {
	ring := make([]T, max(1, 2*len(q.ring)))
	copy(ring[copy(ring, q.ring[q.head:]):], q.ring[:q.head])
	q.ring, q.head = ring, 0
}

// Pop removes the oldest element, and returns it. The pointer is valid until the next is appended.
func (q *Queue[T]) Pop() *T {
	v := q.At(0)
	q.head = (q.head + 1) & int32(len(q.ring)-1)
	q.len--
	return v
}

// Clear removes every element.
func (q *Queue[T]) Clear() { q.len = 0 }
