package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/wire"
)

// DataLanes is the number of data VLs, or Ethernet priorities, on every link.
const DataLanes = 8

// expressLane is outside flow control and goes first, as VL15 does.
const expressLane wire.VL = 15

// queue is packets waiting for a link.
type queue struct{ head, tail *Packet }

func (q *queue) push(pkt *Packet) {
	pkt.next = nil
	if q.head == nil {
		q.head = pkt
	} else {
		q.tail.next = pkt
	}
	q.tail = pkt
}

func (q *queue) pop() *Packet {
	pkt := q.head
	q.head = pkt.next
	return pkt
}

// lane is the sending side of one virtual lane: its queue, and the account of
// what it has put in the receiver's buffer.
type lane struct {
	queue
	queued     wire.Bytes
	vl         wire.VL
	pauses     int8 // in force: the receiver's, and a stalled adapter's
	discarding bool // the watchdog has fired

	// Under [Credits].
	credits   blocks
	returning fifo.Queue[refund]
	latency   event.Time // of the cable, which the receiver can read here without the port
	starved   bool       // waiting for credits

	watched bool // the watchdog's event is scheduled
	// Under [PFC], at the receiver.
	xoff               bool
	pooled, inHeadroom wire.Bytes

	port                  *Port
	blockedSince, blocked event.Time
	wakeAt                event.Time // for credits, as last scheduled
}

func (l *lane) enqueue(pkt *Packet) {
	l.push(pkt)
	l.queued += pkt.bytes()
}

func (l *lane) dequeue() *Packet {
	pkt := l.pop()
	l.queued -= pkt.bytes()
	return pkt
}

// clear reports whether flow control lets a packet go, and from when if it could start at a time.
func (l *lane) clear(pkt *Packet, n *Network, start event.Time) (event.Time, bool) {
	switch {
	case n.FlowControl > PFC:
		return start, true
	case n.FlowControl == PFC || l.pauses > 0:
		return start, l.pauses == 0
	case l.credits >= pkt.blocks() && l.returning.Len() == 0 && !l.starved:
		l.credits -= pkt.blocks()
		return start, true
	}
	return l.spend(pkt, start)
}

// vacate gives back the buffer of a packet that has left it by time t.
func (n *Network) vacate(pkt *Packet, t event.Time) {
	l := pkt.holds
	if l == nil {
		return
	}
	pkt.holds = nil
	switch n.FlowControl {
	case Credits:
		if l.hasPlenty(t+l.latency-n.Clock.Now(), n.blockTime) {
			l.credits += pkt.blocks()
		} else {
			l.refund(pkt, t)
		}
	case PFC:
		pkt.sw.releaseInput(l, pkt)
	case DropShared:
		pkt.sw.pooled -= pkt.bytes()
	}
}
