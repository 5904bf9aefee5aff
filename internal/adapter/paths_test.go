package adapter_test

import (
	"slices"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func routedRig(desc *topology.Fabric, o routing.Options) *rig {
	clock := event.NewClock()
	return &rig{must(fabric.New(desc, fabric.Options{Clock: clock, Routing: fabric.Routing{Options: o}})), clock}
}

// rcEnds returns the ends of an RC connection to be, whose completions go to done.
func (r *rig) rcEnds(from, to, size int, done *[]adapter.Completion) (a, b *end) {
	rc := func(host int) *end {
		n := r.node(host, nil, size)
		cq := n.cq(onCompletion(func(c adapter.Completion) { *done = append(*done, c) }))
		return n.end(adapter.QPConfig{Service: wire.RC, SignalAll: true, SendCQ: cq})
	}
	a, b = rc(from), rc(to)
	a.aim(b)
	b.aim(a)
	return a, b
}

func TestEachLIDOfAPortIsAPathToIt(t *testing.T) {
	r := routedRig(small, routing.Options{LMC: 2})
	for bits := range uint8(4) {
		var done []adapter.Completion
		a, b := r.rcEnds(0, 7, 64, &done)
		for _, e := range []*end{a, b} {
			e.attr.AV.DLID, e.attr.AV.SrcPathBits = e.attr.AV.DLID+wire.LID(bits), bits
			e.raise(adapter.ReadyToSend)
		}
		b.postRecv(&adapter.RecvWR{})
		check(a.post(&adapter.SendWR{Op: adapter.OpSend}))
		r.settle(t)
		if len(done) != 2 || done[1].Status != adapter.Success || done[0].DLIDPathBits != bits || done[0].SLID != a.port().LID+wire.LID(bits) {
			t.Fatalf("path %d: %+v", bits, done)
		}
	}
	leaf0 := must(small.Find("leaf0")).Node
	for num := topology.PortNum(5); num <= 8; num++ {
		if sent := r.Net.Port(topology.Port{Node: leaf0, Num: num}).Sent.Packets; sent != 1 {
			t.Errorf("uplink %d carried %d of the four sends", num, sent)
		}
	}
}

// Every host of a ring writes to the third after it, which fills each link with packets that wait for the next.
func TestLanesKeepARingFromDeadlock(t *testing.T) {
	const hosts, size = 8, 4 << 20
	ring := must(topology.Load("torus:dims=8,hosts=8"))
	for engine, deadlocks := range map[routing.Engine]bool{"minhop": true, "dor": false} {
		r := routedRig(ring, routing.Options{Engine: engine})
		switchOf := func(e *end) topology.NodeID {
			if link := e.port().Link; link.A != e.port().ID {
				return link.A.Node
			}
			return e.port().Link.B.Node
		}
		var done []adapter.Completion
		for i := range hosts {
			a, b := r.rcEnds(i, (i+3)%hosts, size, &done)
			if lanes := r.Routes.Lanes; lanes != nil {
				a.attr.AV.SL, b.attr.AV.SL = lanes.SL(switchOf(a), switchOf(b)), lanes.SL(switchOf(b), switchOf(a))
			}
			connect(a, b)
			check(a.post(&adapter.SendWR{Op: adapter.OpWrite, SGEs: []adapter.SGE{a.sge(0, size)}, RKey: b.mr.RKey()}))
		}
		r.runFor(10 * event.Millisecond)
		succeeded := len(slices.DeleteFunc(done, func(c adapter.Completion) bool { return c.Status != adapter.Success }))
		if (succeeded < hosts) != deadlocks {
			t.Errorf("%s: %d of %d writes succeeded", engine, succeeded, hosts)
		}
	}
}
