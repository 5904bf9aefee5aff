//go:build linux

package rxe

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
)

func newArena(tb testing.TB) *Arena {
	a, err := NewArena()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if a.Close(); chunks.Load() != 0 {
			tb.Errorf("%d chunks are still mapped", chunks.Load())
		}
	})
	return a
}

func TestAProgramCannotShrinkTheArena(t *testing.T) {
	a := newArena(t)
	q, err := a.NewCompletionQueue(1)
	if err != nil {
		t.Fatal(err)
	}
	defer q.Free()
	if err := unix.Ftruncate(a.FD(), 0); !errors.Is(err, unix.EPERM) {
		t.Errorf("ftruncate: %v", err)
	}
}

func TestResizeKeepsUnpolledCompletionsInOrder(t *testing.T) {
	q, err := newArena(t).NewCompletionQueue(3)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { q.Free() }()
	for id := range adapter.WRID(5) { // so that the three that stay wrap round
		if id == 3 {
			if q.Push(adapter.Completion{}) {
				t.Fatal("a ring of three took a fourth")
			}
			q.setConsumer(2)
		}
		q.Push(adapter.Completion{ID: id})
	}
	if err := q.Resize(2); !errors.Is(err, unix.EINVAL) {
		t.Fatalf("shrinking below what is unpolled: %v", err)
	}
	if err := q.Resize(adapter.MaxCQEs); err != nil || q.Capacity() != adapter.MaxCQEs || q.count(q.consumer(), q.producer()) != 3 {
		t.Fatalf("capacity %d, %v", q.Capacity(), err)
	}
	for i := range index(3) {
		if wc, _ := abi.Load[abi.WC](q.slot(i)); wc.WRID != uint64(i)+2 {
			t.Errorf("slot %d has completion %d", i, wc.WRID)
		}
	}
}

// FuzzRings overwrites the rings, indices and all, between the adapter's calls.
func FuzzRings(f *testing.F) {
	f.Add([]byte{0xff}, uint32(3), uint32(1))
	f.Add([]byte{1, 0, 0, 0}, uint32(1<<31+2), uint32(7))
	f.Fuzz(func(t *testing.T, garbage []byte, first, second uint32) {
		a := newArena(t)
		send, noSend := a.NewSendQueue(adapter.QPCaps{SendWRs: 7, SendSGEs: 4}, nil)
		recv, noRecv := a.NewRecvQueue(7, 4)
		if err := errors.Join(noSend, noRecv); err != nil {
			t.Fatal(err)
		}
		defer send.Free()
		defer recv.Free()
		fetched := 0
		for _, producer := range []uint32{first, second, first + second} {
			for _, r := range []*ring{&send.ring, &recv.ring} {
				for i := 0; len(garbage) > 0 && i < len(r.memory); i += len(garbage) {
					copy(r.memory[i:], garbage)
				}
				r.head.ProducerIndex = producer
			}
			for send.Latch(); send.Pending() > 0; fetched++ {
				var w adapter.SendWR
				if send.Fetch(&w); len(w.SGEs) > adapter.MaxSGEs || len(w.Data) > adapter.MaxInline {
					t.Fatalf("fetched %d SGEs and %d bytes", len(w.SGEs), len(w.Data))
				}
			}
			for w := (adapter.RecvWR{}); recv.Fetch(&w); {
				if len(w.SGEs) > adapter.MaxSGEs {
					t.Fatalf("fetched %d SGEs", len(w.SGEs))
				}
			}
		}
		if fetched > send.Capacity() {
			t.Fatalf("%d requests hold the %d slots", fetched, send.Capacity())
		}
	})
}
