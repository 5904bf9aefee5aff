package event

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// eager is a [Warmer] that asks for some steps, and notes what it gets.
type eager struct {
	fire         func()
	wants, steps int
	fired, wrong bool
}

func (e *eager) Fire() {
	e.fired = true
	e.fire()
}

func (e *eager) Warm(step int) bool {
	e.wrong = e.wrong || e.fired || step != e.steps || step >= e.wants
	e.steps++
	return e.steps < e.wants
}

// crowd fires events that fill some slots with several batches, among timers and events that come late.
func crowd(seed uint64, handler func(id int, fire func()) Handler) (fired []firing) {
	c, r, count := NewClock(), rand.New(rand.NewPCG(seed, 0)), 0
	var schedule func()
	schedule = func() {
		id := count
		count++
		fire := func() {
			if fired = append(fired, firing{c.Now(), id}); r.IntN(3) > 0 {
				schedule()
			}
		}
		if r.IntN(20) == 0 {
			c.Start(&Timer{Handler: Func(fire)}, 5)
		} else {
			c.At(c.Now()+Time(r.IntN(48))<<slotShift/16, handler(id, fire))
		}
	}
	for range 1 + r.IntN(10*mostWarmed) {
		schedule()
	}
	drain(c)
	return fired
}

func TestWarmingChangesNoOrderAndTakesEachStepOnceBeforeFiring(t *testing.T) {
	var all []*eager
	for seed := range uint64(30) {
		cold := crowd(seed, func(_ int, fire func()) Handler { return Func(fire) })
		warm := crowd(seed, func(id int, fire func()) Handler {
			if id%5 == 0 {
				return Func(fire)
			}
			all = append(all, &eager{fire: fire, wants: id % 5})
			return all[len(all)-1]
		})
		if !slices.Equal(cold, warm) {
			t.Fatalf("seed %d fired in another order with warmers", seed)
		}
	}
	warmed := 0
	for _, e := range all {
		if e.wrong || e.steps != 0 && e.steps != e.wants {
			t.Fatalf("a warmer ended as %+v", *e)
		}
		warmed += min(1, e.steps)
	}
	if warmed < len(all)/2 {
		t.Errorf("only %d of %d were warmed", warmed, len(all))
	}
}
