package event

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type firing struct {
	at Time
	id int
}

func drain(c *Clock) {
	for c.Step() {
	}
}

func TestEventsFireByTimeThenByOrderOfScheduling(t *testing.T) {
	delays := rapid.OneOf(rapid.Int64Range(0, 3), rapid.Int64Range(0, 1<<slotShift*3),
		rapid.Int64Range(0, int64(40*Microsecond)), rapid.SampledFrom([]int64{slots << slotShift, int64(Second)}))
	rapid.Check(t, func(t *rapid.T) {
		var want, got []firing
		c := NewClock()
		first := rapid.SampledFrom([]int{10, 150}).Draw(t, "first") // enough to crowd a slot
		var schedule func()
		schedule = func() {
			for range rapid.IntRange(0, 3).Draw(t, "children") {
				if len(want) == 300 {
					return
				}
				f := firing{c.Now() + Time(delays.Draw(t, "delay")), len(want)}
				want = append(want, f)
				c.At(f.at, Func(func() {
					got = append(got, firing{c.Now(), f.id})
					schedule()
				}))
			}
		}
		for range first {
			schedule()
			c.Start(&Timer{Handler: Func(schedule)}, time.Duration(delays.Draw(t, "timer")/1000))
		}
		drain(c)
		slices.SortStableFunc(want, func(a, b firing) int { return cmp.Compare(a.at, b.at) })
		if !slices.Equal(got, want) {
			t.Fatalf("fired %v\nwant  %v", got, want)
		}
	})
}

func recordingTimer(c *Clock, fired *[]Time) *Timer {
	return &Timer{Handler: Func(func() { *fired = append(*fired, c.Now()) })}
}

func TestTimersFollowTheirLastSetting(t *testing.T) {
	c := NewClock()
	var fired []Time
	later, sooner, stopped := recordingTimer(c, &fired), recordingTimer(c, &fired), recordingTimer(c, &fired)
	c.Start(later, 1)
	c.Start(sooner, 9)
	c.Start(stopped, 2)
	c.Start(later, 7)
	c.Start(sooner, 3)
	c.Stop(stopped)
	drain(c)
	if want := []Time{3 * Nanosecond, 7 * Nanosecond}; !slices.Equal(fired, want) || later.Running() {
		t.Errorf("fired at %v, want %v", fired, want)
	}
}

func TestLiveTimerWaitsForTheWallClock(t *testing.T) {
	c := NewLiveClock()
	var fired []Time
	c.SetWall(100)
	c.Start(recordingTimer(c, &fired), time.Millisecond)
	deadline, ok := c.NextWall()
	if !ok || deadline != Wall(time.Millisecond+100) {
		t.Fatalf("NextWall = %v, %v", deadline, ok)
	}
	c.SetWall(deadline - 1)
	if c.Step() {
		t.Fatal("fired early")
	}
	c.SetWall(deadline)
	if !c.Step() || len(fired) != 1 {
		t.Fatal("did not fire on time")
	}
}

func TestLiveTimerWaitsForPacketsInFlight(t *testing.T) {
	c := NewLiveClock()
	var fired []Time
	retry := recordingTimer(c, &fired)
	c.Start(retry, time.Millisecond)
	c.At(Microsecond, Func(func() { c.Stop(retry) })) // the ACK
	c.SetWall(Wall(time.Hour))
	drain(c)
	if len(fired) != 0 {
		t.Fatal("timed out because the machine was slow")
	}
}

func TestRewindKeepsWhatRemainsOfATimer(t *testing.T) {
	c := NewLiveClock()
	var fired []Time
	c.At(1<<62, Func(func() { c.Start(recordingTimer(c, &fired), time.Second) }))
	drain(c)
	c.Rewind()
	c.SetWall(Wall(time.Second))
	drain(c)
	if !slices.Equal(fired, []Time{Second}) {
		t.Errorf("fired at %v", fired)
	}
}
