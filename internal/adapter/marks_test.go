package adapter_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/adapter/congestion"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
)

var marksAnyQueue = network.Config{Marking: network.Marking{Min: 8 * wire.KiB, Max: 8 * wire.KiB}}

// TestMarksAgainstModel has either end, both or neither slow down for CNPs, as their ports have been told.
func TestMarksAgainstModel(t *testing.T) {
	runTrials(t, marked, incident.Lost, incident.Corrupted, incident.SequenceGap, incident.AckTimeout)
}

func marked(r *rand.Rand) conditions {
	table := congestion.Table{Delays: []float64{0, 0.5, 2, 8}, Increase: 1, Least: r.IntN(2), Timer: pick(r, 5*event.Microsecond, event.Never)}
	policy := &adapter.Policy{Algorithm: table.Algorithm()}
	return conditions{config: marksAnyQueue, ofPorts: [2]*adapter.Policy{pick(r, nil, policy), pick(r, nil, policy)}}
}

func TestMarksSlowWhoeverSendsTheData(t *testing.T) {
	for name, newClock := range map[string]func() *event.Clock{"simulated": event.NewClock, "live": event.NewLiveClock} {
		for _, op := range []adapter.Op{adapter.OpWrite, adapter.OpRead} {
			for _, follows := range [][2]bool{{true, true}, {true, false}, {false, true}, {false, false}} {
				t.Run(fmt.Sprint(name, op, follows), func(t *testing.T) {
					// The sink's link would allow a half of the source's rate, and the table a sixteenth.
					least, most := 1.9, 2.2
					if follows[0] {
						least, most = 14, 17
					}
					if slowdown := crossBottleneck(t, newClock(), op, follows); slowdown < least || slowdown > most {
						t.Errorf("it took %.1f times as long as the source's link needs, want %v to %v", slowdown, least, most)
					}
				})
			}
		}
	}
}

// crossBottleneck moves real bytes from a source to a sink, each of which may follow a policy.
func crossBottleneck(t *testing.T, clock *event.Clock, op adapter.Op, follows [2]bool) (slowdown float64) {
	const size = 4 << 20
	r := &rig{must(fabric.New(small, fabric.Options{Clock: clock, Burst: largeBurst, Network: marksAnyQueue})), clock}
	table := congestion.Table{Delays: []float64{0, 15}, Increase: 1, Timer: event.Never}
	var ends [2]*end
	var memory [2]adapter.Slice
	var done event.Time
	for i := range ends {
		memory[i] = make(adapter.Slice, size)
		n := r.node(i, memory[i], size)
		if follows[i] {
			n.Ports[0].Policies = &[wire.MaxSL + 1]*adapter.Policy{{Algorithm: table.Algorithm()}}
		}
		ends[i] = n.end(adapter.QPConfig{Service: wire.RC, SignalAll: true, SendCQ: n.cq(onCompletion(func(adapter.Completion) { done = clock.Now() }))})
	}
	must(rand.NewChaCha8([32]byte{}).Read(memory[0]))
	ends[1].port().SetRate(acrossSmall.Rate / 2)
	connect(ends[0], ends[1])

	notices := 0
	r.Net.Tap = func(p *wire.Packet) {
		if p.Opcode != wire.CNP {
			return
		}
		notices++
		if got, err := wire.Decode(p.Append(nil)); err != nil || got.Opcode != wire.CNP || got.Marks != wire.Echo || got.DestQP != ends[0].qp.Num() {
			t.Fatalf("a CNP was captured as %+v, %v", got, err)
		}
	}
	from, to := ends[0], ends[1]
	if op == adapter.OpRead {
		from, to = to, from
	}
	check(from.post(&adapter.SendWR{Op: op, SGEs: []adapter.SGE{from.sge(0, size)}, RKey: to.mr.RKey()}))
	r.settle(t)
	if intact := bytes.Equal(memory[0], memory[1]); !intact || notices == 0 {
		t.Errorf("%d CNPs; the data is intact: %v", notices, intact)
	}
	for reason, n := range r.Net.Incidents.Totals {
		t.Errorf("%d incidents of %v", n, reason)
	}
	return float64(done) / float64(event.Transfer(wire.Bytes(size), acrossSmall.Rate))
}
