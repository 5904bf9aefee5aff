package verbs_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/ibfab/ibfab/verbs"
)

// Goroutines share one QP and one CQ, and so take each other's completions.
func TestSharedQP(t *testing.T) {
	const workers, rounds = 8, 200
	a, b := pair(t, verbs.RC)
	ctx := patient(t)
	fetched := make(chan uint64, workers*rounds)
	var all sync.WaitGroup
	for w := range workers {
		all.Go(func() {
			for slot := w * rounds; slot < (w+1)*rounds; slot++ {
				must(0, a.QP.PostSend(verbs.SendWR{
					ID: verbs.WRID(slot), Op: verbs.OpFetchAdd, Operand: 1, SGEs: a.sges(8*slot, 8), Remote: b.mr.Remote(0),
				}))
				wc := must(a.CQ.Wait(ctx))
				must(0, wc.Err())
				fetched <- binary.NativeEndian.Uint64(a.mem[8*wc.ID:])
			}
		})
	}
	all.Wait()
	seen := make(map[uint64]bool)
	for range workers * rounds {
		seen[<-fetched] = true
	}
	equal(t, "distinct values fetched", len(seen), workers*rounds)
	equal(t, "counter", binary.NativeEndian.Uint64(b.mem), workers*rounds)
}

// Objects come and go on all sides, until the fabric is closed under them.
func TestChurnUntilTheFabricCloses(t *testing.T) {
	const workers, rounds = 6, 20
	f, ctx := start(t), patient(t)
	shared := must(f.Open("host7"))
	message := fill(make([]byte, 20000))

	round := func(host string) (err error) {
		defer func() {
			if p := recover(); p != nil {
				if err, _ = p.(error); !errors.Is(err, verbs.ErrClosed) {
					err = fmt.Errorf("%v", p)
				}
			}
		}()
		dev := must(f.Open(host))
		a, b := must(dev.CreateEndpoint(verbs.RC)), must(shared.CreateEndpoint(verbs.RC))
		src, dst := must(a.PD.RegisterMR(message, 0)), must(b.PD.RegisterMR(make([]byte, len(message)), verbs.LocalWrite))
		must(0, verbs.Connect(a.QP, b.QP))
		must(0, a.QP.PostSend(verbs.SendWR{Op: verbs.OpSend, SGEs: []verbs.SGE{src.SGE(0, len(message))}}))
		must(0, b.QP.PostRecv(verbs.RecvWR{SGEs: []verbs.SGE{dst.SGE(0, len(message))}}))
		if must(b.CQ.Wait(ctx)).Status != verbs.Success || !bytes.Equal(dst.Bytes(), message) {
			return errors.New("the message did not arrive whole")
		}
		return errors.Join(dev.Close(), dst.Close(), b.QP.Close(), b.CQ.Close(), b.PD.Close())
	}

	var warm, all sync.WaitGroup
	warm.Add(workers)
	for w := range workers {
		all.Go(func() {
			host := fmt.Sprint("host", w%3)
			for range rounds {
				equal(t, "error", round(host), nil)
			}
			warm.Done()
			var err error
			for err == nil {
				err = round(host)
			}
			refused(t, err, verbs.ErrClosed, "the fabric is closed")
		})
	}
	warm.Wait()
	ok(t, f.Close())
	all.Wait()
}
