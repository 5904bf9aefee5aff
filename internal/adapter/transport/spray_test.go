package transport

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/wire"
)

func TestSprayAgainstAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Spray{
			First: rapid.SampledFrom([]wire.Entropy{0, 1000, math.MaxUint16 - 1}).Draw(t, "first"),
			Count: rapid.SampledFrom([]int{1, 2, 5, 65, MaxEntropies}).Draw(t, "count"),
		}
		var turns, clean []wire.Entropy
		for i := range s.Count {
			turns = append(turns, s.First+wire.Entropy(i))
		}
		avoid := map[wire.Entropy]bool{}
		next := func() (e wire.Entropy) {
			if last := len(clean) - 1; last >= 0 {
				e, clean = clean[last], clean[:last]
				return e
			}
			for {
				if e, turns = turns[0], append(turns[1:], turns[0]); !avoid[e] {
					return e
				}
				avoid[e] = false
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				for range rapid.IntRange(1, 2*s.Count).Draw(t, "packets") {
					if got, want := s.Next(), next(); got != want {
						t.Fatalf("Next = %d, want %d", got, want)
					}
				}
			},
			"learn": func(t *rapid.T) {
				good := rapid.Bool().Draw(t, "clean")
				for _, i := range rapid.SliceOf(rapid.IntRange(-1, s.Count)).Draw(t, "entropies") {
					e := s.First + wire.Entropy(i)
					switch s.Learn(e, good); {
					case !slices.Contains(turns, e):
					case !good:
						avoid[e] = true
					case len(clean) < 8:
						clean = append(clean, e)
					}
				}
			},
		})
	})
}
