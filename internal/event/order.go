package event

import "slices"

// sortSlot puts the events of one slot in order, latest first, and keeps the
// order of equals. It returns scratch, which it may have grown.
func sortSlot(events, scratch []entry) []entry {
	if len(events) <= 24 {
		for i := 1; i < len(events); i++ {
			for j := i; j > 0 && events[j-1].at < events[j].at; j-- {
				events[j-1], events[j] = events[j], events[j-1]
			}
		}
		return scratch
	}
	// Their times differ in the last slotShift bits only: two digits of a radix sort.
	const digitBits, digits = slotShift / 2, 1 << (slotShift / 2)
	var low, high [digits]int32
	for i := range events {
		key := uint(^events[i].at)
		low[key%digits]++
		high[key>>digitBits%digits]++
	}
	var lowEnd, highEnd int32
	for d := range digits {
		low[d], lowEnd = lowEnd, lowEnd+low[d]
		high[d], highEnd = highEnd, highEnd+high[d]
	}
	scratch = slices.Grow(scratch[:0], len(events))[:len(events)]
	for _, e := range events {
		place := &low[uint(^e.at)%digits]
		scratch[*place] = e
		*place++
	}
	for _, e := range scratch {
		place := &high[uint(^e.at)>>digitBits%digits]
		events[*place] = e
		*place++
	}
	return scratch
}

// entryHeap gives events back by time, and then as they came. It does without
// container/heap, whose interface would allocate for every event.
type entryHeap struct {
	entries []numbered
	pushed  uint64
}

type numbered struct {
	entry
	seq uint64
}

func (a *numbered) before(b *numbered) bool { return a.at < b.at || a.at == b.at && a.seq < b.seq }

func (h *entryHeap) empty() bool    { return len(h.entries) == 0 }
func (h *entryHeap) earliest() Time { return h.entries[0].at }

func (h *entryHeap) push(e entry) {
	h.pushed++
	h.entries = append(h.entries, numbered{e, h.pushed})
	s := h.entries
	for i := len(s) - 1; i > 0 && s[i].before(&s[(i-1)/2]); i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

func (h *entryHeap) pop() entry {
	first, last := h.entries[0].entry, len(h.entries)-1
	h.entries[0] = h.entries[last]
	h.entries = h.entries[:last]
	for s, i := h.entries, 0; ; {
		child := 2*i + 1
		if child+1 < len(s) && s[child+1].before(&s[child]) {
			child++
		}
		if child >= len(s) || s[i].before(&s[child]) {
			return first
		}
		s[i], s[child], i = s[child], s[i], child
	}
}
