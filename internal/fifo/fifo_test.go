package fifo

import (
	"testing"

	"pgregory.net/rapid"
)

func TestQueueBehavesLikeASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		var want []int
		for v, pop := range rapid.SliceOfN(rapid.IntRange(0, 2), 0, 200).Draw(t, "steps") {
			if pop != 0 || len(want) == 0 {
				q.Push(v)
				want = append(want, v)
			} else {
				if got := *q.Pop(); got != want[0] {
					t.Fatalf("popped %d, want %d", got, want[0])
				}
				want = want[1:]
			}
			if q.Len() != len(want) || len(want) > 0 && *q.At(len(want) - 1) != want[len(want)-1] {
				t.Fatalf("the queue differs from %v", want)
			}
		}
	})
}
