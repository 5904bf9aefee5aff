package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/wire"
)

// DataLanes is the number of data VLs on every link.
const DataLanes = 8

// LaneOf maps a service level to its lane.
func LaneOf(sl wire.SL) wire.VL { return wire.VL(sl % DataLanes) }

// blocks counts receive buffer in the 64-byte units of flow control (7.9.4).
type blocks int32

// laneCredits is the buffer that a receiver offers each lane: the most that the
// 12-bit credit counter can describe. At NDR it covers 250 m of fibre.
const laneCredits blocks = 2048

func (pkt *Packet) blocks() blocks { return blocks(pkt.size+63) >> 6 }

// lane is the sending side of one virtual lane: its queue, and its view of the
// receiver's buffer. Credits on their way back are not events. They are noted
// with their time of arrival and collected when needed; only a lane that has
// run out asks to be woken.
type lane struct {
	head, tail *Packet
	credits    blocks
	starved    bool // waiting for credits that the receiver has not yet returned
	sleeping   bool // wake is scheduled
	returning  fifo.Queue[refund]
	port       *Port
	wake       event.Event
}

type refund struct {
	at     event.Time
	blocks blocks
}

// refundBatch is how many refunds may wait while there are credits to spare.
const refundBatch = 16

func (l *lane) push(pkt *Packet) {
	pkt.next = nil
	if l.head == nil {
		l.head = pkt
	} else {
		l.tail.next = pkt
	}
	l.tail = pkt
}

func (l *lane) pop() *Packet {
	pkt := l.head
	l.head = pkt.next
	return pkt
}

// spend takes the credits for pkt, or arranges to be woken when more have come.
func (l *lane) spend(pkt *Packet, now event.Time) bool {
	need := pkt.blocks()
	if l.credits < need || l.returning.Len() >= refundBatch {
		if l.collect(now); l.credits < need {
			l.sleep()
			return false
		}
	}
	l.credits -= need
	return true
}

func (l *lane) collect(now event.Time) {
	for l.returning.Len() > 0 && l.returning.At(0).at <= now {
		l.credits += l.returning.Pop().blocks
	}
}

func (l *lane) sleep() {
	l.starved = l.returning.Len() == 0
	if !l.starved && !l.sleeping {
		l.sleeping = true
		l.port.net.Clock.At(l.returning.At(0).at, &l.wake)
	}
}

// Fire is the arrival of credits at a lane that had run out.
func (l *lane) Fire() {
	l.sleeping = false
	l.port.arbitrate()
}

// vacate returns the credits of a packet that has left its receive buffer by time t.
func (pkt *Packet) vacate(t event.Time) {
	l := pkt.holds
	if l == nil {
		return
	}
	pkt.holds = nil
	l.returning.Push(refund{t + l.port.latency, pkt.blocks()})
	if l.starved {
		l.sleep()
	}
}
