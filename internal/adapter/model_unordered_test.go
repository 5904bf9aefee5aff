package adapter_test

import (
	"math/rand/v2"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/adapter/congestion"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/network/chooser"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
)

// acrossSmall is about the longest path of the fabric.
var acrossSmall = congestion.Path{Rate: small.Links[0].DataRate(), RTT: event.Microsecond}

// TestUnorderedAgainstModel mixes runs of unordered writes with every other
// operation. The writes of a run may land in any order, and nothing else may.
func TestUnorderedAgainstModel(t *testing.T) {
	runTrials(t, sprayed,
		incident.Lost, incident.Corrupted, incident.Duplicate, incident.BufferFull, incident.SequenceGap,
		incident.AckTimeout, incident.RetriesExceeded, incident.Flushed)
}

func sprayed(r *rand.Rand) conditions {
	defaults := param.Parse("")
	policy := &adapter.Policy{
		Algorithm: congestion.Named(pick(r, "none", "nscc", "dcqcn"))(defaults, acrossSmall),
		Unordered: true, Entropies: pick(r, 1, 3, 256), Recycle: r.IntN(2) == 0,
	}
	config := network.Config{
		Chooser: chooser.Named(pick(r, "ecmp", "adaptive")).New(defaults), Marking: policy.Marking,
		Lookahead: pick(r, 0, 100*event.Nanosecond),
	}
	if r.IntN(4) > 0 {
		config.Framing, config.StoreAndForward = wire.UltraEthernet, true
		config.FlowControl, config.QueueLimit = pick(r, network.Trim, network.Trim, network.DropTail), pick[wire.Bytes](r, 16, 64)*wire.KiB
		policy.FirstCredit = pick(r, 0, 1, 20*wire.KiB)
	}
	return conditions{config: config, policy: policy}
}

func (f *flow) unordered(r *request) bool { return f.policy != nil && r.Op == adapter.OpWrite }

// favourWrites makes most requests plain writes. Those of a run do not overlap, since either could win.
func (f *flow) favourWrites(r *request) {
	if f.IntN(3) > 0 {
		r.Op = adapter.OpWrite
	}
	if r.Op == adapter.OpWrite && f.written+r.offset+r.length > len(f.model) {
		r.Op = adapter.OpWriteImm
	}
	if r.Op != adapter.OpWrite {
		f.written = 0
		return
	}
	r.offset += f.written
	f.written = r.offset + r.length
}

// checkLanded checks a write that has completed. An unsignalled one may have been written over since.
func (f *flow) checkLanded(r *request) {
	for i, b := range f.shared()[r.offset:][:r.length] {
		if b != r.stores[i] && !anyPuts(f.requests[r.ID:], r.offset+i, b) {
			f.failf("write %d completed without byte %d of %d", r.ID, i, r.length)
		}
	}
}
