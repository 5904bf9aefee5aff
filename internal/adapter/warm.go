package adapter

import (
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/prefetch"
	"github.com/ibfab/ibfab/internal/wire"
)

// Warm implements [network.Endpoint].
func (p *Port) Warm(arriving *network.Packet, step int) bool {
	switch {
	case step == 0:
		prefetch.Lines(p, 1)
		return true
	case step == 1:
		prefetch.Lines(p.adapter, 1)
	}
	if arriving == nil {
		return p.ready[0].head.warm(step-1, true)
	}
	switch qps := &p.adapter.qps; {
	case step == 1:
		return true
	case len(qps.slots) == 0:
		return false
	case step == 2:
		prefetch.Lines(qps.slot(arriving.DestQP), 1)
		return true
	default:
		return (*qps.slot(arriving.DestQP)).warm(step-3, arriving.Opcode.Traits().Has(wire.IsResponse))
	}
}

// warm prefetches one half of a QP, which may be nil.
func (qp *QP) warm(step int, requester bool) bool {
	switch {
	case qp == nil:
		return false
	case step == 0 && requester:
		prefetch.Between(&qp.adapter, &qp.req.answering)
		return true
	case step == 0:
		prefetch.Between(&qp.resp.order, &qp.resp.writing)
		prefetch.Between(&qp.adapter, &qp.req)
		return true
	case qp.flow == nil:
		return false
	}
	f := qp.flow
	switch {
	case step == 1 && requester:
		prefetch.Between(&f.Policy, &f.gapEnd)
		prefetch.Lines(qp.recent, 1)
		if r := &qp.req; r.cursor < r.wqes.Len() {
			w := r.wqes.At(r.cursor)
			prefetch.Between(&w.op, &w.AH)
		}
	case step == 1:
		prefetch.Between(&f.arrivals, &f.path)
		prefetch.Lines(qp.recent, 1)
	case requester:
		prefetch.Target(f.control, 1)
		f.flight.Warm()
	}
	return step == 1 && requester
}
