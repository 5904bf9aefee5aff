package transport

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/prefetch"
	"github.com/ibfab/ibfab/internal/wire"
)

// Flight records each packet that is not yet acknowledged in order: for
// congestion control, and for resending only what was lost.
type Flight struct {
	first   Seq // of packets
	bytes   wire.Bytes
	packets fifo.Queue[record]
	lost    fifo.Queue[Seq] // to be resent, unless they have arrived after all
}

type record struct {
	sent     event.Time
	size     int32
	fate     fate
	resent   bool
	timeouts uint8
}

type fate uint8

const (
	arrived fate = iota
	flying
	lost
)

// Bytes returns what is neither known to have arrived nor taken for lost.
func (f *Flight) Bytes() wire.Bytes { return f.bytes }

func (f *Flight) at(s Seq) *record {
	if s < f.first || int(s-f.first) >= f.packets.Len() {
		return nil
	}
	return f.packets.At(int(s - f.first))
}

// Send notes a packet that leaves, for the first time or again.
func (f *Flight) Send(s Seq, size wire.Bytes, now event.Time) {
	f.bytes += size
	if r := f.at(s); r != nil {
		r.sent, r.fate, r.resent = now, flying, true
		return
	}
	for int(s-f.first) > f.packets.Len() { // the PSNs of a read's response
		f.packets.Push(record{})
	}
	f.packets.Push(record{sent: now, size: int32(size), fate: flying})
}

// Warm prefetches the oldest records for an ACK, or else the place of the next.
func (f *Flight) Warm(ack bool) {
	switch n := f.packets.Len(); {
	case n == 0:
	case ack:
		prefetch.Lines(f.packets.At(0), 3)
	default:
		prefetch.Lines(f.packets.At(n), 2)
	}
}

// RTT returns how long ago a packet left, or zero if an ACK could be for one of two copies.
func (f *Flight) RTT(s Seq, now event.Time) event.Time {
	if r := f.at(s); r != nil && r.fate == flying && !r.resent {
		return now - r.sent
	}
	return 0
}

// Arrive notes that a packet has arrived.
func (f *Flight) Arrive(s Seq) {
	if r := f.at(s); r != nil {
		f.land(r, arrived)
	}
}

func (f *Flight) land(r *record, as fate) {
	if r.fate == flying {
		f.bytes -= wire.Bytes(r.size)
	}
	r.fate = as
}

// Retire forgets the packets before end, which have all arrived.
func (f *Flight) Retire(end Seq) {
	for ; f.first < end && f.packets.Len() > 0; f.first++ {
		f.land(f.packets.Pop(), arrived)
	}
	f.first = max(f.first, end)
}

// Lose marks a packet for resending, if it is in flight.
func (f *Flight) Lose(s Seq) {
	if r := f.at(s); r != nil && r.fate == flying {
		f.land(r, lost)
		f.lost.Push(s)
	}
}

// Expire takes for lost all that left by a time. It returns the most time-outs
// that one of those has had, and when the oldest of the rest left, or never.
func (f *Flight) Expire(by event.Time) (timeouts uint8, oldest event.Time) {
	oldest = event.Never
	for i := range f.packets.Len() {
		switch r := f.packets.At(i); {
		case r.fate != flying:
		case r.sent <= by:
			r.timeouts++
			timeouts = max(timeouts, r.timeouts)
			f.Lose(f.first + Seq(i))
		default:
			oldest = min(oldest, r.sent)
		}
	}
	return timeouts, oldest
}

// NextLost returns the packet to resend next.
func (f *Flight) NextLost() (Seq, bool) {
	for ; f.lost.Len() > 0; f.lost.Pop() {
		s := *f.lost.At(0)
		if r := f.at(s); r != nil && r.fate == lost {
			return s, true
		}
	}
	return 0, false
}

// Lost returns at most how many packets wait to be resent.
func (f *Flight) Lost() int { return f.lost.Len() }

// Restart forgets every packet, as going back to s does.
func (f *Flight) Restart(s Seq) {
	f.first, f.bytes = s, 0
	f.packets.Clear()
	f.lost.Clear()
}
