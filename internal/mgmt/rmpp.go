package mgmt

import (
	"slices"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

// RMPP sends a long message as segments that each repeat its headers, within a
// window that the receiver's ACKs move (13.6).

// MaxMessage is the longest.
const MaxMessage = 64 << 20

const (
	rmppWindow   = 64
	rmppPayload  = mad.Size - mad.RMPPSize // what the lengths in a header count of each segment
	rmppRetries  = 5
	ackTimeout   = 200 * time.Millisecond
	maxTransfers = 4096
	// maxUnfinished bounds the bytes that senders can make a port keep.
	maxUnfinished = 2 * MaxMessage
)

// transferKey tells a port's transfers apart.
type transferKey struct {
	peer     wire.LID
	tid      mad.TID
	class    mad.Class
	response bool // the message is one
	sending  bool
}

// transfer is one end of one message.
type transfer interface {
	take(*Datagram)
	common() *transferEnd
}

type transferEnd struct {
	client *Client
	key    transferKey
	peer   Address
	timer  event.Timer
	kept   int // its part of [Client.Sending], or of its port's unfinished bytes
}

func (t *transferEnd) common() *transferEnd { return t }

func (t *transferEnd) release() {
	if t.key.sending {
		t.client.sending -= t.kept
	} else {
		t.client.port.unfinished -= t.kept
	}
	t.kept = 0
}

func (t *transferEnd) end() {
	t.client.clock().Stop(&t.timer)
	t.release()
	delete(t.client.port.transfers, t.key)
}

func (p *Port) addTransfer(t transfer) {
	if p.transfers == nil {
		p.transfers = map[transferKey]transfer{}
	}
	p.transfers[t.common().key] = t
}

func (p *Port) endTransfersOf(c *Client) {
	for _, t := range p.transfers {
		if t.common().client == c {
			t.common().end()
		}
	}
}

// makeRoom reports whether another transfer may begin. Those that only linger give way to it.
func (p *Port) makeRoom() bool {
	if len(p.transfers) >= maxTransfers {
		for _, t := range p.transfers {
			if in, ok := t.(*inbound); ok && in.whole {
				in.end()
			}
		}
	}
	return len(p.transfers) < maxTransfers
}

// receiveSegment deals with a packet of RMPP, unless its client does that itself.
func (p *Port) receiveSegment(d *Datagram) bool {
	r := mad.RMPP(d.MAD)
	// Segments have their message's method, and what comes back has the opposite response bit.
	receiving := transferKey{peer: d.LID, tid: d.TID(), class: d.Class(), response: d.Method().IsResponse()}
	sending := transferKey{peer: d.LID, tid: d.TID(), class: d.Class(), response: !receiving.response, sending: true}
	t, c := p.transfers[receiving], p.clientFor(d.MAD)
	if r.Type() != mad.Segment && p.transfers[sending] != nil {
		t = p.transfers[sending]
	}
	switch {
	case t == nil && (c == nil || !c.RMPP):
		return false
	case r.Version() != mad.RMPPVersion:
		p.control(d, mad.Abort, mad.BadRMPPVersion, 0, 0)
	case r.Type() < mad.Segment || r.Type() > mad.Abort:
		p.control(d, mad.Abort, mad.BadRMPPType, 0, 0)
	case t != nil && (r.Type() == mad.Stop || r.Type() == mad.Abort):
		t.common().end()
	case t != nil:
		t.take(d)
	case r.Type() != mad.Segment || r.Number() != 1: // of a transfer that has ended
	case !p.makeRoom():
		p.control(d, mad.Stop, mad.NoResources, 0, 0)
	default:
		in := &inbound{transferEnd: transferEnd{client: c, key: receiving, peer: d.Address}, window: 1}
		in.timer.Handler = event.Func(in.end)
		p.addTransfer(in)
		in.take(d)
	}
	return true
}

// control answers a packet with one that has no data.
func (p *Port) control(to *Datagram, kind mad.RMPPType, status mad.RMPPStatus, number, extent int) {
	m := make(mad.MAD, mad.Size)
	copy(m, to.MAD[:to.Class().DataOffset()])
	m.SetMethod(m.Method() ^ mad.Response)
	mad.RMPP(m).SetHeader(kind, 0, status, number, extent)
	p.send(&to.Address, m)
}

// outbound is a message that is being sent.
type outbound struct {
	transferEnd
	message             mad.MAD
	acked, sent, window int // segments
	retries             int
}

func (c *Client) sendSegments(to *Address, m mad.MAD) error {
	key := transferKey{peer: to.LID, tid: m.TID(), class: m.Class(), response: m.Method().IsResponse(), sending: true}
	if c.port.transfers[key] != nil {
		return ErrDuplicate
	}
	out := &outbound{transferEnd: transferEnd{client: c, key: key, peer: *to}, message: slices.Clone(m), window: 1}
	out.timer.Handler, out.kept = out, max(len(m), mad.Size)
	c.sending += out.kept
	c.port.addTransfer(out)
	out.fillWindow()
	return nil
}

// shape returns the bytes of the headers, the data in a full segment, the count of segments, and the padding of the last.
func (o *outbound) shape() (header, each, count, pad int) {
	header = o.message.Class().DataOffset()
	each, data := mad.Size-header, len(o.message)-header
	count = max(1, (data+each-1)/each)
	return header, each, count, count*each - data
}

func (o *outbound) fillWindow() {
	header, each, count, pad := o.shape()
	m := make(mad.MAD, mad.Size)
	for ; o.sent < min(o.window, count); o.sent++ {
		var flags mad.RMPPFlags
		var length int
		if o.sent == count-1 {
			flags, length = mad.Last, rmppPayload-pad
		}
		if o.sent == 0 {
			flags, length = flags|mad.First, count*rmppPayload-pad
		}
		clear(m)
		copy(m, o.message[:header])
		copy(m[header:], o.message[header+o.sent*each:])
		mad.RMPP(m).SetHeader(mad.Segment, flags, 0, o.sent+1, length)
		o.client.port.send(&o.peer, m)
	}
	o.client.clock().Start(&o.timer, ackTimeout)
}

func (o *outbound) take(d *Datagram) {
	ack := mad.RMPP(d.MAD)
	switch _, _, count, _ := o.shape(); {
	case ack.Extent() < ack.Number():
		o.abort(mad.WindowTooSmall)
	case ack.Number() > min(count, o.window):
		o.abort(mad.SegmentTooLarge)
	case ack.Number() == count:
		o.end()
	case ack.Number() > o.acked || ack.Number() == o.acked && ack.Extent() > o.window:
		o.acked, o.sent, o.window, o.retries = ack.Number(), max(o.sent, ack.Number()), max(o.window, ack.Extent()), 0
		o.fillWindow()
	}
}

// Fire goes back to the first segment that has no ACK.
func (o *outbound) Fire() {
	if o.retries++; o.retries > rmppRetries {
		o.abort(mad.TooManyRetries)
		return
	}
	o.sent = o.acked
	o.fillWindow()
}

func (o *outbound) abort(why mad.RMPPStatus) {
	m := make(mad.MAD, mad.Size)
	copy(m, o.message[:o.message.Class().DataOffset()])
	mad.RMPP(m).SetHeader(mad.Abort, 0, why, 0, 0)
	o.client.port.send(&o.peer, m)
	o.end()
}

// inbound is a message that is being received. It lingers once it is whole, in case its last ACK is lost.
type inbound struct {
	transferEnd
	message       mad.MAD
	count, window int // segments
	whole         bool
}

func (in *inbound) take(d *Datagram) {
	port, r := in.client.port, mad.RMPP(d.MAD)
	if r.Type() != mad.Segment {
		return
	}
	in.client.clock().Start(&in.timer, (rmppRetries+2)*ackTimeout)
	if in.whole || r.Number() != in.count+1 { // Say how far it has come.
		port.control(d, mad.Ack, 0, in.count, in.window)
		return
	}
	if port.unfinished >= maxUnfinished {
		port.control(d, mad.Stop, mad.NoResources, 0, 0)
		in.end()
		return
	}
	if why := in.add(d); why != 0 {
		port.control(d, mad.Abort, why, 0, 0)
		in.end()
		return
	}
	if in.count++; in.whole || in.count == in.window {
		in.window = in.count + rmppWindow
		port.control(d, mad.Ack, 0, in.count, in.window)
	}
	if in.whole {
		message := in.message
		in.message = nil
		in.release()
		port.dispatch(&Datagram{Address: in.peer, MAD: message, By: d.By})
	}
}

// add appends the segment that was expected, or says what is wrong with it.
func (in *inbound) add(d *Datagram) mad.RMPPStatus {
	r, from, to := mad.RMPP(d.MAD), d.Class().DataOffset(), mad.Size
	if in.whole = r.Has(mad.Last); in.whole {
		to = mad.RMPPSize + r.Extent()
	}
	switch {
	case r.Has(mad.First) != (in.count == 0):
		return mad.InconsistentFirst
	case to < from || to > mad.Size:
		return mad.InconsistentLast
	case len(in.message) > MaxMessage:
		return mad.TookTooLong
	case in.count == 0:
		from = 0
	}
	in.message = append(in.message, d.MAD[from:to]...)
	in.kept += to - from
	in.client.port.unfinished += to - from
	return 0
}
