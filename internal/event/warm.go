package event

import "github.com/ibfab/ibfab/internal/prefetch"

// Warmer is a [Handler] that can prefetch what it will touch. In a large fabric
// nearly all of that has left the cache since its last turn.
type Warmer interface {
	// Warm is called with steps from 0 until it returns false, some time before
	// Fire, or not at all. The handler's first line is at hand by step 0, and what
	// one step asks for is by the next, so each can follow one more pointer. It must not change the run.
	Warm(step int) (more bool)
}

// Events are warmed in batches: large enough for their misses to overlap, and small enough to stay in the cache.
const fewestWarmed, mostWarmed = 4, 128

// warm takes the next batch of current through its steps, side by side.
func (w *wheel) warm() {
	w.cold = max(0, len(w.current)-mostWarmed)
	batch := w.current[w.cold:]
	prefetch.Targets(batch, &batch[0].handler)
	var warmers [mostWarmed]Warmer
	n := 0
	for i := range batch {
		if h, ok := batch[i].handler.(Warmer); ok && h.Warm(0) {
			warmers[n] = h
			n++
		}
	}
	for step := 1; n > 0; step++ {
		rest := warmers[:n]
		n = 0
		for _, h := range rest {
			if h.Warm(step) {
				warmers[n] = h
				n++
			}
		}
	}
}
