package sim

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/adapter/congestion"
	"github.com/ibfab/ibfab/internal/sim/traffic"
	"github.com/ibfab/ibfab/internal/wire"
)

// connection is a pair of RC QPs.
type connection struct{ near, far end }

type end struct {
	qp    *adapter.QP
	node  *node
	peer  *end
	sends adapter.SendFIFO
	recvs adapter.RecvFIFO
}

// The attributes that take an RC QP to INIT, RTR and RTS.
var connecting = [...]adapter.AttrMask{
	adapter.Init:           adapter.AttrPKeyIndex | adapter.AttrPort | adapter.AttrAccess,
	adapter.ReadyToReceive: adapter.AttrAV | adapter.AttrMTU | adapter.AttrDestQPN | adapter.AttrRecvPSN | adapter.AttrMaxDestReads | adapter.AttrMinRNRTimer,
	adapter.ReadyToSend:    adapter.AttrSendPSN | adapter.AttrTimeout | adapter.AttrRetryCount | adapter.AttrRNRRetry | adapter.AttrMaxReads,
}

// connect makes a connection, which takes no time. It fails without a route, or if an adapter has no QP left.
// A route that a fault has taken may come back, so that is left to the transport's retries.
func (b *testbed) connect(from, to traffic.Rank, sl wire.SL) (*connection, error) {
	routed := b
	err := b.trace(from, to)
	if err != nil && b.healthy != nil {
		routed, err = b.healthy, b.healthy.trace(from, to)
	}
	if err != nil {
		return nil, err
	}
	c := &connection{}
	c.near, c.far = end{node: &b.nodes[from], peer: &c.far}, end{node: &b.nodes[to], peer: &c.near}
	for _, e := range c.ends() {
		e.sends.Capacity, e.recvs.Capacity = adapter.MaxWRs, adapter.MaxWRs
		e.qp, err = e.node.pd.CreateQP(adapter.QPConfig{
			Service: wire.RC, SendCQ: e.node.cq, RecvCQ: e.node.cq, SendQueue: &e.sends, RecvQueue: &e.recvs,
		})
		if err != nil {
			c.close()
			return nil, err
		}
	}
	rtt := b.roundTrip(b.site, routed.out, routed.back)
	for _, e := range c.ends() {
		port, peer := e.node.port, e.peer.node.port
		attr := adapter.QPAttr{
			Port: port.ID.Num, Access: remoteRights, MTU: b.mtu, DestQPN: e.peer.qp.Num(),
			AV:       adapter.AddressVector{Port: port.ID.Num, DLID: peer.LID, SL: sl},
			MaxReads: adapter.MaxReads, MaxDestReads: adapter.MaxReads, Timeout: b.timeout, RetryCount: 7,
		}
		if lanes := b.fabric.Routes.Lanes; lanes != nil && b.config.Framing == wire.InfiniBand {
			attr.AV.SL = lanes.SL(port.Peer().ID.Node, peer.Peer().ID.Node)
		}
		for attr.State = adapter.Init; attr.State <= adapter.ReadyToSend; attr.State++ {
			check(e.qp.Modify(attr, adapter.AttrState|connecting[attr.State]))
		}
		e.qp.Follow(&b.policy, congestion.Path{Rate: e.node.rate, RTT: rtt})
	}
	return c, nil
}

func (c *connection) ends() [2]*end { return [...]*end{&c.near, &c.far} }

func (c *connection) close() {
	for _, e := range c.ends() {
		if e.qp != nil {
			check(e.qp.Destroy())
		}
	}
}

// message is a work request, as far as its time depends on it.
type message struct {
	from, to traffic.Rank
	op       adapter.Op
	size     wire.Bytes
	inline   bool
}

// fitsInline reports whether a payload can travel with the doorbell.
func (s *site) fitsInline(size wire.Bytes) bool { return s.profile != nil && size <= s.profile.Inline }

// post sends a message from one end of a connection, and readies the other if it needs a receive.
func (b *testbed) post(e *end, m message, id adapter.WRID, flags adapter.SendFlags) {
	w := adapter.SendWR{ID: id, Op: m.op, Flags: flags, RKey: e.peer.node.mr.RKey()}
	if m.inline {
		w.Flags, w.Data = flags|adapter.Inline, b.inline[:m.size]
	} else {
		w.SGEs = e.buffer(m.size)
	}
	if m.op == adapter.OpSend {
		e.peer.recvs.Post(&adapter.RecvWR{ID: id, SGEs: e.peer.buffer(m.size)})
	}
	e.sends.Post(&w)
	check(e.qp.Doorbell())
}

func (e *end) buffer(size wire.Bytes) []adapter.SGE {
	return []adapter.SGE{{Length: uint32(size), Key: e.node.mr.LKey()}}
}
