package transport

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/wire"
)

// drawPSN favours those that are about to wrap.
func drawPSN(t *rapid.T) wire.PSN {
	return wire.PSN(0).Add(rapid.IntRange(-200, 200).Draw(t, "first"))
}

func TestArrivalsAgainstASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := drawPSN(t)
		order := make([]int, rapid.IntRange(1, 300).Draw(t, "packets"))
		for i := range order {
			order[i] = i
		}
		var a Arrivals
		r, come, expected := NewResponder(first), make([]bool, len(order)+70), 0
		for _, packet := range rapid.Permutation(order).Draw(t, "order") {
			a.Add(&r, first.Add(packet))
			for come[packet] = true; come[expected]; {
				expected++
			}
			if r.Expected() != first.Add(expected) {
				t.Fatalf("after packet %d, PSN %d is expected, want %d", packet, r.Expected(), first.Add(expected))
			}
			for i, want := range come {
				if a.Has(&r, first.Add(i)) != want {
					t.Fatalf("after packet %d, Has of packet %d is not %v", packet, i, want)
				}
			}
		}
	})
}

func TestASACKReportsWhatWasNotedAndIsFullOnlyBeyond64PSNs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a Arrivals
		first, noted := drawPSN(t), map[wire.PSN]bool{}
		report := func(prompt wire.PSN) {
			sack, got := a.Report(prompt), map[wire.PSN]bool{}
			for i := range 64 {
				if sack.Bits&(1<<i) != 0 {
					got[sack.Base.Add(i)] = true
				}
			}
			if !maps.Equal(got, noted) || sack.Prompt != prompt {
				t.Fatalf("%+v reports %v, want %v", sack, got, noted)
			}
			clear(noted)
		}
		for _, packet := range rapid.SliceOfN(rapid.IntRange(0, 70), 1, 50).Draw(t, "packets") {
			psn, fits := first.Add(packet), true
			for other := range noted {
				fits = fits && max(psn.Sub(other), other.Sub(psn)) < 64
			}
			if a.Note(psn) != fits {
				t.Fatalf("Note of %d beside %v is not %v", psn, noted, fits)
			}
			if fits {
				noted[psn] = true
			} else {
				report(psn)
			}
		}
		report(first)
	})
}
