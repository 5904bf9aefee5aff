package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
)

// Impairment is what a bad link does to packets. Each chance is from 0 to 1.
type Impairment struct {
	Lose, Corrupt, Duplicate, Reorder float64
	// Delay is the longest that a reordered packet or a duplicate is held back.
	Delay event.Time
}

// Impair spoils what the port sends from now on. Nil heals it.
func (p *Port) Impair(i *Impairment) { p.impairment, p.impaired = i, i != nil }

// SetStalled makes the adapter behind a cabled port stop taking packets, or go
// on. It then pauses every lane without end, or returns no credits, or on a
// lossy network drops what comes. Calls must alternate.
func (p *Port) SetStalled(stalled bool) {
	if p.net.FlowControl > PFC {
		p.stalled = stalled
		return
	}
	for vl := range wire.VL(DataLanes) {
		p.peer.lane(vl).signal(stalled)
	}
}

// apply decides the fate of a packet that would have arrived at the given time.
func (i *Impairment) apply(from *Port, pkt *Packet, arrival event.Time) {
	n := from.net
	happens := func(chance float64) bool { return n.Rand.Float64() < chance }
	late := func() event.Time { return arrival + event.Time(n.Rand.Int64N(int64(i.Delay)+1)) }

	if happens(i.Duplicate) {
		n.Clock.At(late(), n.clone(pkt).arrival())
	}
	switch {
	case happens(i.Lose):
		from.dropInFlight(pkt, incident.Cause{Reason: incident.Lost})
	case happens(i.Corrupt) && !n.survivesBitError(pkt):
		pkt.to.dropInFlight(pkt, incident.Cause{Reason: incident.Corrupted})
	case happens(i.Reorder):
		n.Clock.At(late(), pkt.arrival())
	default:
		n.Clock.At(arrival, pkt.arrival())
	}
}

// dropInFlight drops a packet that has taken its credits, but no room in a shared buffer yet.
func (p *Port) dropInFlight(pkt *Packet, why incident.Cause) {
	if p.net.FlowControl != Credits {
		pkt.holds = nil
	}
	p.drop(pkt, why)
}

// survivesBitError flips a bit of the packet's bytes and leaves the verdict to
// the CRCs. Whatever they let through travels on as it was decoded.
func (n *Network) survivesBitError(pkt *Packet) bool {
	b := pkt.Append(nil)
	b[n.Rand.IntN(len(b))] ^= 1 << n.Rand.IntN(8)
	damaged, err := wire.Decode(b)
	if err == nil {
		pkt.Packet = damaged
	}
	return err == nil
}
