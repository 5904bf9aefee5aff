package adapter

import (
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/prefetch"
	"github.com/ibfab/ibfab/internal/wire"
)

// Warm implements [network.Endpoint]. It follows what sending or receiving one packet touches.
func (p *Port) Warm(arriving *network.Packet, step int) bool {
	if step == 0 && p != nil {
		prefetch.Between(&p.Port, &p.ready[1])
		return true
	}
	a := p.adapter
	if step == 1 && a != nil {
		prefetch.Between(&a.net, &a.Node)
	}
	switch {
	case arriving == nil:
		return p.ready[0].head.warmRequester(step-1, false)
	case step == 1:
		return true
	case len(a.qps.slots) == 0:
		return false
	case step == 2:
		prefetch.Value(a.qps.slot(arriving.DestQP))
		return true
	case arriving.Opcode.Traits().Has(wire.IsResponse):
		return (*a.qps.slot(arriving.DestQP)).warmRequester(step-3, true)
	}
	return (*a.qps.slot(arriving.DestQP)).warmResponder(step - 3)
}

// warmRequester prefetches for a request or its ACK. The QP may be nil.
func (qp *QP) warmRequester(step int, ack bool) bool {
	switch {
	case qp == nil:
		return false
	case step == 0:
		prefetch.Between(&qp.adapter, &qp.attr.AV)
		prefetch.Between(&qp.req.window, &qp.req.answering)
		return true
	case qp.flow == nil:
		return false
	case step == 1:
		prefetch.Between(&qp.flow.Policy, &qp.flow.gapEnd)
		if r := &qp.req; r.cursor < r.wqes.Len() {
			w := r.wqes.At(r.cursor)
			prefetch.Between(&w.op, &w.AH)
		}
		return true
	}
	prefetch.Target(qp.flow.control, 2)
	qp.flow.flight.Warm(ack)
	return false
}

// warmResponder prefetches for a request that arrives. The QP may be nil.
func (qp *QP) warmResponder(step int) bool {
	switch {
	case qp == nil:
		return false
	case step == 0:
		prefetch.Between(&qp.adapter, &qp.attr.AV)
		prefetch.Between(&qp.resp.order, &qp.resp.target)
		return true
	case qp.flow == nil:
		return false
	case step == 1:
		prefetch.Between(&qp.flow.arrivals, &qp.flow.path)
		prefetch.Value(qp.recent)
	}
	return false
}
