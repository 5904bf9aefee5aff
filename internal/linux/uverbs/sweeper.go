//go:build linux

package uverbs

import (
	"slices"
	"time"

	"github.com/ibfab/ibfab/internal/event"
)

const (
	minSweepDelay = time.Millisecond
	maxSweepDelay = 64 * time.Millisecond
)

// sweeper looks from time to time at what a program can change without a
// system call. It backs off while it finds nothing, and stops when there is
// nothing to look at.
type sweeper struct {
	clock   *event.Clock
	timer   event.Timer
	delay   time.Duration
	items   []sweepable // in the order in which they came, so that a seed decides a run
	watched map[sweepable]bool
}

type sweepable interface {
	// sweep reports whether it found work, and whether it wants to be called again.
	sweep() (found, again bool)
}

func (s *sweeper) init(clock *event.Clock) {
	s.clock, s.timer.Handler, s.watched = clock, s, make(map[sweepable]bool)
}

// watch adds an item. It is urgent if the program is likely to be waiting.
func (s *sweeper) watch(item sweepable, urgent bool) {
	if !s.watched[item] {
		s.watched[item] = true
		s.items = append(s.items, item)
	}
	switch {
	case urgent && (s.delay != minSweepDelay || !s.timer.Running()):
		s.start(minSweepDelay)
	case !s.timer.Running():
		s.start(maxSweepDelay)
	}
}

func (s *sweeper) start(delay time.Duration) {
	s.delay = delay
	s.clock.Start(&s.timer, delay)
}

// Fire sweeps every item. Sweeping one can add others.
func (s *sweeper) Fire() {
	delay := min(2*s.delay, maxSweepDelay)
	due := s.items
	s.items = nil
	due = slices.DeleteFunc(due, func(item sweepable) bool {
		found, again := item.sweep()
		if found {
			delay = minSweepDelay
		}
		if !again {
			delete(s.watched, item)
		}
		return !again
	})
	if s.items = append(due, s.items...); len(s.items) > 0 && !s.timer.Running() {
		s.start(delay)
	}
}

func (s *sweeper) stop() { s.clock.Stop(&s.timer) }
