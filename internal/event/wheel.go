package event

import (
	"math/bits"

	"github.com/ibfab/ibfab/internal/prefetch"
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

// entry is an event.
type entry struct {
	at      Time
	handler Handler
}

// chunk is a run of a slot's events, newest first. Events lie side by side
// rather than in a list through their handlers, so that ordering them touches
// no handler, and the next handlers are known in time to fetch them.
type chunk struct {
	older   *chunk
	entries [chunkLen]entry
}

const chunkLen = 42

// slot is the events of one tick. Adding one reads no chunk, and so waits for none.
type slot struct {
	newest *chunk
	room   []entry // what is free of that
}

// wheel is a timing wheel: scheduling costs the same however many events wait.
// A slot is put in order only when its turn comes.
type wheel struct {
	cursor  tick      // the slot that current came from
	current []entry   // what remains of it, the next event last
	late    entryHeap // added for it since
	far     entryHeap // beyond the wheel's reach

	cold    int // how many of current have not been warmed
	spare   *chunk
	scratch []entry

	summary  uint64 // bit i: occupied[i] is not zero
	occupied [slots / 64]uint64
	slot     [slots]slot
}

func (w *wheel) push(e entry) {
	switch ahead := tickOf(e.at) - w.cursor; {
	case ahead <= 0:
		w.late.push(e)
	case ahead < slots:
		i := uint(tickOf(e.at)) % slots
		s := &w.slot[i]
		if len(s.room) == 0 {
			w.extend(i)
		}
		last := len(s.room) - 1
		s.room[last], s.room = e, s.room[:last]
	default:
		w.far.push(e)
	}
}

func (w *wheel) extend(i uint) {
	c := w.spare
	if c == nil {
		c = new(chunk)
	}
	w.spare, c.older = c.older, w.slot[i].newest
	w.slot[i] = slot{c, c.entries[:]}
	w.occupied[i/64] |= 1 << (i % 64)
	w.summary |= 1 << (i / 64)
}

func (w *wheel) empty() bool {
	return len(w.current) == 0 && w.late.empty() && w.summary == 0 && w.far.empty()
}

// pop removes and returns the next event, unless it comes after limit.
func (w *wheel) pop(limit Time) (entry, bool) {
	if len(w.current) == 0 && w.late.empty() && !w.advance(tickOf(limit)) {
		return entry{}, false
	}
	last := len(w.current) - 1
	if !w.late.empty() && (last < 0 || w.late.earliest() < w.current[last].at) {
		if w.late.earliest() > limit {
			return entry{}, false
		}
		return w.late.pop(), true
	}
	e := w.current[last]
	if e.at > limit {
		return entry{}, false
	}
	if last < w.cold {
		w.warm()
	}
	w.current = w.current[:last]
	return e, true
}

// advance moves the cursor to the next event, if there is one by limit.
func (w *wheel) advance(limit tick) bool {
	var next tick
	switch {
	case w.summary != 0:
		next = w.cursor + tick((w.nextOccupied()-uint(w.cursor))%slots)
	case !w.far.empty():
		next = tickOf(w.far.earliest())
	default:
		return false
	}
	if next > limit {
		return false
	}
	w.cursor = next
	w.load(uint(next) % slots)
	for !w.far.empty() && tickOf(w.far.earliest())-w.cursor < slots {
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

// load empties a slot into current.
func (w *wheel) load(i uint) {
	current := w.current
	for c, room := w.slot[i].newest, len(w.slot[i].room); c != nil; room = 0 {
		if c.older != nil {
			prefetch.Value(c.older)
		}
		current = append(current, c.entries[room:]...)
		c, c.older, w.spare = c.older, w.spare, c
	}
	w.current, w.cold = current, len(current)
	w.vacate(i)
	if len(current) < fewestWarmed {
		w.cold = 0
	}
	if len(current) > 1 {
		w.scratch = sortSlot(current, w.scratch)
	}
}

func (w *wheel) vacate(i uint) {
	w.slot[i] = slot{}
	if w.occupied[i/64] &^= 1 << (i % 64); w.occupied[i/64] == 0 {
		w.summary &^= 1 << (i / 64)
	}
}
