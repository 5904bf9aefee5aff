package adapter

import "github.com/ibfab/ibfab/internal/fifo"

// SendQueue holds a QP's send work requests. A request keeps its slot after it
// has been fetched, until a completion tells the program that it is done.
type SendQueue interface {
	// Latch makes what has been posted so far visible to Fetch. It is the
	// doorbell's snapshot, so a program that keeps posting cannot hold the adapter.
	Latch()
	// Pending returns the number of requests latched and not yet fetched.
	Pending() int
	// Fetch copies the next pending request into w, reusing w's storage.
	Fetch(w *SendWR)
	// Release frees the slots of the n oldest fetched requests.
	Release(n int)
	// Discard frees every slot.
	Discard()
}

// RecvQueue holds receive work requests.
type RecvQueue interface {
	// Pending returns the number of requests posted and not yet fetched.
	Pending() int
	// Fetch moves the next request into w, reusing w's storage, and reports whether there was one.
	Fetch(w *RecvWR) bool
	// Discard frees every slot.
	Discard()
}

// CompletionQueue holds completions until a program polls them.
type CompletionQueue interface {
	// Push adds a completion, and reports whether there was room.
	Push(c Completion) bool
}

// SendFIFO is a [SendQueue] for a caller in this process.
type SendFIFO struct {
	Capacity int
	posted   fifo.Queue[SendWR]
	latched  int
	fetched  int // and not yet released
}

// Post copies in a request, and reports whether there was a slot for it.
func (q *SendFIFO) Post(w *SendWR) bool {
	if q.posted.Len()+q.fetched >= q.Capacity {
		return false
	}
	q.posted.Extend().CopyFrom(w)
	return true
}

// Latch implements [SendQueue].
func (q *SendFIFO) Latch() { q.latched = q.posted.Len() }

// Pending implements [SendQueue].
func (q *SendFIFO) Pending() int { return q.latched }

// Fetch implements [SendQueue].
func (q *SendFIFO) Fetch(w *SendWR) {
	w.CopyFrom(q.posted.Pop())
	q.latched--
	q.fetched++
}

// Release implements [SendQueue].
func (q *SendFIFO) Release(n int) { q.fetched -= n }

// Discard implements [SendQueue].
func (q *SendFIFO) Discard() { *q = SendFIFO{Capacity: q.Capacity} }

// RecvFIFO is a [RecvQueue] for a caller in this process.
type RecvFIFO struct {
	Capacity int
	posted   fifo.Queue[RecvWR]
}

// Post copies in a request, and reports whether there was a slot for it.
func (q *RecvFIFO) Post(w *RecvWR) bool {
	if q.posted.Len() >= q.Capacity {
		return false
	}
	q.posted.Extend().CopyFrom(w)
	return true
}

// Pending implements [RecvQueue].
func (q *RecvFIFO) Pending() int { return q.posted.Len() }

// Fetch implements [RecvQueue].
func (q *RecvFIFO) Fetch(w *RecvWR) bool {
	if q.posted.Len() == 0 {
		return false
	}
	w.CopyFrom(q.posted.Pop())
	return true
}

// Discard implements [RecvQueue].
func (q *RecvFIFO) Discard() { q.posted.Clear() }

// CompletionFIFO is a [CompletionQueue] for a caller in this process.
type CompletionFIFO struct {
	Capacity int
	entries  fifo.Queue[Completion]
}

// Push implements [CompletionQueue].
func (q *CompletionFIFO) Push(c Completion) bool {
	if q.entries.Len() >= q.Capacity {
		return false
	}
	q.entries.Push(c)
	return true
}

// Len returns the number of completions waiting.
func (q *CompletionFIFO) Len() int { return q.entries.Len() }

// Poll removes the oldest completion, if there is one.
func (q *CompletionFIFO) Poll() (Completion, bool) {
	if q.entries.Len() == 0 {
		return Completion{}, false
	}
	return *q.entries.Pop(), true
}
