package fabric

import (
	"github.com/ibfab/ibfab/internal/event"
)

// settleTime is long enough for a link to train, and for its traps to cross any fabric.
const settleTime = event.Millisecond

// Settling returns a function that reports whether the built-in manager has yet to
// deal with a change that was made just now. That needs the clock to run, and may need its timers.
func (f *Fabric) Settling() func() bool {
	told := false
	f.Net.Clock.At(f.Net.Clock.Now()+settleTime, event.Func(func() { told = true }))
	return func() bool { return !told || f.Sweeping() }
}
