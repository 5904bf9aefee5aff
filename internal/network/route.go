package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Route is the ports that a packet leaves by, from its adapter's on.
type Route []*Port

// Trace appends to r a route from an adapter's port to a LID. Of several it
// takes the first. It reports whether the route arrives.
func (p *Port) Trace(r Route, to wire.LID) (Route, bool) {
	for range maxHops {
		if r = append(r, p); p.peer == nil {
			break
		}
		s := p.far
		if s == nil {
			return r, p.peer.Has(to)
		}
		num := s.Static(to)
		if ports := s.NextHops.Of(to); len(ports) > 0 {
			num = ports[0]
		}
		if num == 0 || int(num) > len(s.ports) {
			break
		}
		p = s.Port(num)
	}
	return r, false
}

// Latency returns how long a packet of a size takes over the idle route, from its first bit out to its last bit in.
func (r Route) Latency(size int) event.Time {
	var head, tail event.Time
	for _, p := range r {
		delay := p.latency
		if p.far != nil {
			delay += p.far.latency
		}
		tail = max(tail, head+p.byteTime.of(int32(size))) + delay
		if head += delay; p.net.StoreAndForward {
			head = tail
		}
	}
	return tail
}

// Rate returns that of the route's slowest link, or of a bus at its ends.
func (r Route) Rate() topology.Rate {
	var slowest byteTime
	for _, p := range r {
		slowest = max(slowest, p.byteTime, p.busTime)
	}
	return slowest.rate()
}
