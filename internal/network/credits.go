package network

import "github.com/ibfab/ibfab/internal/event"

// blocks counts receive buffer in the 64-byte units of flow control (7.9.4).
type blocks int32

const blockSize = 64

func (pkt *Packet) blocks() blocks { return blocks(pkt.size+blockSize-1) / blockSize }

// refund is credits on their way back. They are not events: they are noted with
// their time of arrival and collected when needed, and only a lane that has run
// out asks to be woken.
type refund struct {
	at     event.Time
	blocks blocks
}

// refundBatch is how many refunds may wait while there are credits to spare.
const refundBatch = 16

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
	if l.sleeping {
		return
	}
	clock := l.port.net.Clock
	if !l.starved { // The wait begins when the link falls idle.
		l.blockedSince = max(clock.Now(), l.port.busyUntil)
	}
	if l.starved = l.returning.Len() == 0; !l.starved {
		l.sleeping = true
		clock.At(l.returning.At(0).at, (*creditArrival)(l))
	}
}

// refund returns the credits of a packet that has left the receiver's buffer by time t.
func (l *lane) refund(pkt *Packet, t event.Time) {
	l.returning.Push(refund{t + l.port.latency, pkt.blocks()})
	if l.starved {
		l.sleep()
	}
}

// creditArrival wakes a lane that had run out.
type creditArrival lane

func (l *creditArrival) Fire() {
	l.sleeping = false
	l.port.Congestion.Blocked += max(0, l.port.net.Clock.Now()-l.blockedSince)
	l.port.arbitrate()
}
