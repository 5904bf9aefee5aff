package event

import (
	"cmp"
	"container/heap"
	"math/bits"
	"slices"
)

// The wheel has 4,096 slots of about 4 ns, so it reaches 16 µs ahead: further
// than a packet takes over a link, unless that link is very long or slow.
const (
	slotShift = 12
	slots     = 64 * 64
)

// tick counts slots since time zero.
type tick int64

func tickOf(t Time) tick { return tick(t >> slotShift) }

// wheel is a timing wheel: scheduling costs the same however many events wait.
// A slot is put in order only when its turn comes.
type wheel struct {
	cursor  tick     // the slot that current came from
	current []*Event // what remains up to the cursor, the next event last

	summary  uint64 // bit i: occupied[i] is not zero
	occupied [slots / 64]uint64
	slot     [slots]*Event // each a stack, newest first

	far    farHeap // events beyond the wheel's reach
	farSeq uint64
}

func (w *wheel) push(e *Event) {
	switch ahead := tickOf(e.at) - w.cursor; {
	case ahead <= 0:
		i := len(w.current)
		for i > 0 && w.current[i-1].at <= e.at {
			i--
		}
		w.current = slices.Insert(w.current, i, e)
	case ahead < slots:
		i := uint(tickOf(e.at)) % slots
		e.next, w.slot[i] = w.slot[i], e
		w.occupied[i/64] |= 1 << (i % 64)
		w.summary |= 1 << (i / 64)
	default:
		w.farSeq++
		w.far.push(farEvent{e, w.farSeq})
	}
}

func (w *wheel) empty() bool { return len(w.current) == 0 && w.summary == 0 && len(w.far) == 0 }

// pop removes and returns the next event, unless it comes after limit.
func (w *wheel) pop(limit Time) *Event {
	if len(w.current) == 0 {
		if w.summary != 0 && len(w.far) == 0 {
			// In a small fabric most events have their slot to themselves, and need no sorting.
			i := w.nextOccupied()
			if e := w.slot[i]; e.next == nil && e.at <= limit {
				w.cursor = tickOf(e.at)
				w.vacate(i)
				return e
			}
		}
		if !w.advance(tickOf(limit)) {
			return nil
		}
	}
	last := len(w.current) - 1
	e := w.current[last]
	if e.at > limit {
		return nil
	}
	w.current = w.current[:last]
	return e
}

// advance moves the cursor to the next event, if there is one by limit.
func (w *wheel) advance(limit tick) bool {
	var next tick
	switch {
	case w.summary != 0:
		next = w.cursor + tick((w.nextOccupied()-uint(w.cursor))%slots)
	case len(w.far) > 0:
		next = tickOf(w.far[0].at)
	default:
		return false
	}
	if next > limit {
		return false
	}
	w.cursor = next
	w.load(uint(next) % slots)
	for len(w.far) > 0 && tickOf(w.far[0].at)-w.cursor < slots {
		w.push(w.far.pop())
	}
	return true
}

// nextOccupied returns the first slot in use, going round from the cursor.
func (w *wheel) nextOccupied() uint {
	from := uint(w.cursor) % slots
	if rest := w.occupied[from/64] >> (from % 64); rest != 0 {
		return from + uint(bits.TrailingZeros64(rest))
	}
	word := from/64 + 1
	word = (word + uint(bits.TrailingZeros64(bits.RotateLeft64(w.summary, -int(word))))) % 64
	return word*64 + uint(bits.TrailingZeros64(w.occupied[word]))
}

func (w *wheel) load(i uint) {
	sorted := true
	for e := w.slot[i]; e != nil; e = e.next {
		w.current = append(w.current, e)
		sorted = sorted && (e.next == nil || e.next.at <= e.at)
	}
	if !sorted {
		slices.SortStableFunc(w.current, func(a, b *Event) int { return cmp.Compare(b.at, a.at) })
	}
	w.vacate(i)
}

func (w *wheel) vacate(i uint) {
	w.slot[i] = nil
	if w.occupied[i/64] &^= 1 << (i % 64); w.occupied[i/64] == 0 {
		w.summary &^= 1 << (i / 64)
	}
}

type farEvent struct {
	*Event
	seq uint64
}

type farHeap []farEvent

func (h farHeap) Len() int      { return len(h) }
func (h farHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h farHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].seq < h[j].seq
}

// Push and Pop move no value, since putting one in an interface would allocate.
func (h *farHeap) Push(any) {}
func (h *farHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (h *farHeap) push(e farEvent) {
	*h = append(*h, e)
	heap.Push(h, nil)
}

func (h *farHeap) pop() *Event {
	e := (*h)[0].Event
	heap.Pop(h)
	return e
}
