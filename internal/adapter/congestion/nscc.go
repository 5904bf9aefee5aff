package congestion

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
)

func init() { register("nscc", newNSCC) }

// NSCC is the sender's control of the Ultra Ethernet Specification 1.0, 3.6.13.
// Marks say that a queue is there now, and delay says how long it is.
type nsccSettings struct {
	target, rtt event.Time
	maxWindow   float64 // in BDPs
	gamma       float64
	quickAdapt  bool
	// scale is the network's BDP over that of the specification's reference, by which every increase grows.
	scale float64
}

// The reference network, and the constants that are stated for it.
var nsccReference = Path{Rate: 100e9, RTT: 12 * event.Microsecond}

const (
	proportionalGain = 4 * mtu    // bytes a round trip, for a delay that is one reference RTT under the target
	fairIncrease     = 5 * mtu    // bytes a round trip
	steadyIncrease   = 0.15 * mtu // bytes a round trip, whatever the feedback
	fastIncrease     = 0.25       // bytes for each one acknowledged
	idleDelay        = event.Microsecond
	delayGain        = 0.0125
	nsccAckEvery     = 4 * mtu
	adjustEvery      = 8 * mtu
)

func newNSCC(p *param.Set, longest Path) Algorithm {
	bdp := longest.BDP()
	s := &nsccSettings{
		target:     p.Time("target-delay", longest.RTT*3/4, event.Nanosecond, "the queueing delay to aim for"),
		maxWindow:  p.Number("max-window", 1.5, 1, 100, "the first and largest window, in BDPs"),
		gamma:      p.Number("gamma", 0.8, 0, 1, "how hard delay above the target cuts the window"),
		quickAdapt: p.Switch("quick-adapt", true, "in heavy congestion, set the window to the bytes delivered"),
		rtt:        longest.RTT,
		scale:      float64(bdp) / float64(nsccReference.BDP()),
	}
	return Algorithm{Marking: marking(p, bdp/5, bdp*4/5, 1), AckEvery: nsccAckEvery, Start: func(path Path) Control {
		// On a short path, the window must still cover the packets that one ACK waits for.
		most := max(float64(path.BDP()+nsccAckEvery+2*mtu), s.maxWindow*float64(path.BDP()))
		return &nscc{nsccSettings: s, base: path.RTT, window: most, most: most}
	}}
}

type nscc struct {
	*nsccSettings
	base         event.Time
	window, most float64
	meanDelay    float64
	lastCut      event.Time

	// Increases gather, and are applied every few packets.
	gathered   float64
	acked      wire.Bytes
	lastSteady event.Time
	idleBytes  wire.Bytes // acknowledged in a row without delay

	// Quick adapt looks at one period at a time.
	periodEnd event.Time
	delivered wire.Bytes
	triggered bool
	ignoring  wire.Bytes // what is left of the flight that it has already answered
}

func (n *nscc) Limit(event.Time) Limit { return Limit{Window: wire.Bytes(n.window)} }

func (n *nscc) Observe(f *Feedback) {
	n.ignoring -= f.Bytes
	switch f.Kind {
	case Acked:
		n.acknowledged(f)
	case Trimmed, Lost:
		n.meanDelay += delayGain * (float64(n.rtt) - n.meanDelay) // It met a full queue.
		n.triggered = true
		if !n.adapt(f, true) {
			n.window -= float64(f.Bytes)
		}
	case Notified:
	}
	n.window = min(max(n.window, mtu), n.most)
}

func (n *nscc) acknowledged(f *Feedback) {
	n.delivered += f.Bytes
	n.acked += f.Bytes
	delay := n.sample(f)
	n.triggered = n.triggered || delay > 4*n.target
	if n.adapt(f, f.Marked) {
		return
	}
	switch bytes := float64(f.Bytes); {
	case f.Marked && delay >= n.target:
		n.cut(f.Now)
	case f.Marked: // A short queue on one path: the sender only avoids that path.
	case delay >= n.target:
		n.gathered += n.scale * fairIncrease * bytes
	case n.idle(f.Bytes, delay):
		n.window += n.scale * fastIncrease * bytes
	default:
		n.gathered += n.scale * proportionalGain * bytes * float64(n.target-delay) / float64(nsccReference.RTT)
	}
	if steady := f.Now-n.lastSteady >= n.rtt; steady || n.acked > adjustEvery {
		n.window += n.gathered / n.window
		n.gathered, n.acked = 0, 0
		if steady {
			n.window, n.lastSteady = n.window+n.scale*steadyIncrease, f.Now
		}
	}
}

// sample returns an ACK's queueing delay, and folds it into the mean.
func (n *nscc) sample(f *Feedback) event.Time {
	if f.RTT == 0 {
		return event.Time(n.meanDelay)
	}
	delay := max(0, f.RTT-n.base)
	counted := delay
	if !f.Marked && delay > n.target { // The queue has gone since.
		counted = n.base / 4
	}
	n.meanDelay += delayGain * (float64(counted) - n.meanDelay)
	return delay
}

// idle reports whether a whole window has come back without delay.
func (n *nscc) idle(bytes wire.Bytes, delay event.Time) bool {
	if delay >= min(idleDelay, n.target/4) {
		n.idleBytes = 0
		return false
	}
	n.idleBytes += bytes
	return float64(n.idleBytes) > n.window
}

func (n *nscc) cut(now event.Time) {
	n.idleBytes = 0
	if excess := n.meanDelay - float64(n.target); excess > 0 && now-n.lastCut > n.base {
		n.window *= max(0.5, 1-n.gamma*excess/n.meanDelay)
		n.lastCut = now
	}
}

// adapt is quick adapt. It reports whether it has dealt with the feedback.
func (n *nscc) adapt(f *Feedback, congested bool) bool {
	handled := n.quickAdapt && n.ignoring > 0 && congested
	if n.quickAdapt && !handled && f.Now > n.periodEnd {
		if handled = n.periodEnd != 0 && n.triggered && float64(n.delivered) < n.most/8; handled {
			n.window, n.ignoring, n.triggered = float64(n.delivered), f.InFlight, false
		}
		n.delivered, n.periodEnd = 0, f.Now+n.base+n.target
	}
	if handled {
		n.gathered, n.acked = 0, 0
	}
	return handled
}
