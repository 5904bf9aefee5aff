package congestion

import (
	"math"
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
)

const us = event.Microsecond

// path has a BDP of 150,000 bytes. It is also NSCC's reference.
var path = Path{Rate: 100e9, RTT: 12 * us}

func start(t interface{ Fatal(...any) }, spec string) Control {
	p := param.Parse(spec)
	a := Named(p.Name)(p, path)
	if err := p.Done(); err != nil {
		t.Fatal(err)
	}
	return a.Start(path)
}

func near[T ~int64](t *testing.T, what string, got T, want float64) {
	t.Helper()
	if math.Abs(float64(got)-want) > 1+1e-6*want {
		t.Errorf("%s: got %d, want %.0f", what, got, want)
	}
}

func TestEachStartsAtFullSpeed(t *testing.T) {
	for _, name := range Names() {
		if a := Named(name)(param.Parse(name), path); a.Start != nil {
			l := a.Start(path).Limit(0)
			if l.Rate != 0 && l.Rate < path.Rate || l.Window != 0 && l.Window < path.BDP() {
				t.Errorf("%s starts with %+v", name, l)
			}
		}
	}
}
