package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
)

// blocks counts receive buffer in the 64-byte units of flow control (7.9.4).
type blocks int32

const blockSize = 64

func (pkt *Packet) blocks() blocks { return blocks(uint32(pkt.size+blockSize-1) / blockSize) }

// refund is credits on their way back. They are not events: they are noted with
// their time of arrival and collected when needed, and only a lane that has run
// out asks to be woken.
type refund struct {
	at     event.Time
	blocks blocks
}

// refundBatch is how many refunds may wait while there are credits to spare.
const refundBatch = 32

// spend takes the credits for a packet that could start at a time, and returns
// when it can. If that is not known yet, it arranges to be woken.
func (l *lane) spend(pkt *Packet, start event.Time) (event.Time, bool) {
	need, ready := pkt.blocks(), start
	if l.credits < need || l.returning.Len() >= refundBatch {
		l.collect(start)
	}
	if l.credits < need {
		// All that arrives within the cable's latency is already on its way.
		known := l.port.net.Clock.Now() + min(l.port.lookahead(), l.latency)
		for l.credits < need && l.returning.Len() > 0 && l.returning.At(0).at <= known {
			r := l.returning.Pop()
			l.credits, ready = l.credits+r.blocks, r.at
		}
		if !l.starved {
			l.starved, l.blockedSince = true, start
		}
		if l.credits < need {
			l.sleep()
			return 0, false
		}
	}
	if l.credits -= need; l.starved {
		l.starved = false
		l.blocked += ready - l.blockedSince
	}
	return ready, true
}

func (l *lane) collect(now event.Time) {
	for l.returning.Len() > 0 && l.returning.At(0).at <= now {
		l.credits += l.returning.Pop().blocks
	}
}

// sleep waits for the first refund, which may not be known yet.
func (l *lane) sleep() {
	if l.returning.Len() > 0 && l.returning.At(0).at != l.wakeAt {
		l.wakeAt = l.returning.At(0).at
		l.port.net.Clock.At(l.wakeAt, (*creditArrival)(l))
	}
}

// smallestPacket is headers alone, which use up blocks faster than any other packet.
const smallestPacket = wire.LRHLen + wire.BTHLen + wire.ICRCLen + wire.VCRCLen

// hasPlenty reports whether the lane cannot run low within a span, whatever it
// sends. It then makes no difference when in that span credits come back.
func (l *lane) hasPlenty(span, blockTime event.Time) bool {
	return event.Time(l.credits-2*maxFrame/blockSize)*blockTime > span
}

// refund returns the credits of a packet that has left the receiver's buffer by time t.
func (l *lane) refund(pkt *Packet, t event.Time) {
	// Departures are fixed ahead, and not in the order of their times.
	r, i := refund{t + l.latency, pkt.blocks()}, l.returning.Len()
	for l.returning.Extend(); i > 0 && l.returning.At(i-1).at > r.at; i-- {
		*l.returning.At(i) = *l.returning.At(i - 1)
	}
	if *l.returning.At(i) = r; l.starved && i == 0 {
		l.sleep()
	}
}

// creditArrival wakes a lane that had run out.
type creditArrival lane

func (l *creditArrival) Fire() {
	if l.wakeAt = 0; l.starved {
		l.port.arbitrate()
	}
}
