package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/sim"
)

func TestProgress(t *testing.T) {
	const ms = time.Millisecond
	long, short := "ibfab: run 1 of 3, 99% delivered, 1500.0 us simulated", "ibfab: run 2 of 3"
	blank := strings.Repeat(" ", len(long))
	for _, tt := range []struct {
		name     string
		terminal bool
		// The first run tells at these times, and the second at the last.
		times []time.Duration
		want  string
	}{
		{"quick, on a terminal", true, []time.Duration{0, 1999 * ms}, ""},
		{"quick, in a log", false, []time.Duration{0, 3000 * ms, 9999 * ms}, ""},
		{"on a terminal", true, []time.Duration{2000 * ms, 2010 * ms, 2500 * ms}, "\r" + long + "\r" + short + blank[len(short):] + "\r" + blank + "\r"},
		{"in a log", false, []time.Duration{10000 * ms, 19000 * ms, 20000 * ms}, long + "\n" + short + "\n"},
	} {
		var got strings.Builder
		var now time.Duration
		m := progressMeter{w: &got, terminal: tt.terminal, runs: 3, elapsed: func() time.Duration { return now }}
		for i := range tt.times {
			if now = tt.times[i]; i < len(tt.times)-1 {
				m.show(0, sim.Progress{Now: 1500 * event.Microsecond, Done: 0.999})
			} else {
				m.show(1, sim.Progress{})
			}
		}
		if m.erase(); got.String() != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got.String(), tt.want)
		}
	}
}
