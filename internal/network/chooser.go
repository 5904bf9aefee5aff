package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Chooser picks a packet's way out of a switch. One serves every switch of a network.
type Chooser interface {
	// Choose returns one of two or more ports, which all begin shortest paths.
	// Packets of one [Switch.Flow] that are not marked Unordered should keep to one.
	Choose(s *Switch, pkt *Packet, ports []topology.PortNum) topology.PortNum
}

// Stateless is a [Chooser] that remembers nothing and draws no random number.
// It is also asked ahead of time, so that the port can be prefetched.
type Stateless interface {
	Chooser
	Stateless()
}

// Hash is a number that differs from switch to switch.
type Hash uint64

// Flow returns a hash of a packet's addresses and entropy.
func (s *Switch) Flow(pkt *Packet) Hash {
	return s.hash(uint64(pkt.SLID) | uint64(pkt.DLID)<<16 | uint64(pkt.Entropy)<<32)
}

// Lot returns a hash that also differs from packet to packet.
func (s *Switch) Lot(pkt *Packet) Hash { return s.hash(uint64(pkt.SLID) | uint64(pkt.tail)<<16) }

// hash is the finaliser of SplitMix64.
func (s *Switch) hash(h uint64) Hash {
	h ^= s.salt
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return Hash(h ^ h>>31)
}

// Among maps the hash evenly to 0 … n−1.
func (h Hash) Among(n int) int { return int(uint64(h) >> 32 * uint64(n) >> 32) }

// Backlog returns how long a port needs for what it has yet to send of a lane.
func (s *Switch) Backlog(num topology.PortNum, vl wire.VL) event.Time {
	if s.busyUntil == nil {
		s.watchLoads()
	}
	t := s.busyUntil[num-1]
	if t == event.Never {
		t = s.Port(num).drained(vl)
	}
	return max(0, t-s.net.Clock.Now())
}

func (s *Switch) watchLoads() {
	s.busyUntil = make([]event.Time, len(s.ports))
	for i := range s.ports {
		s.noteLoad(topology.PortNum(i + 1))
	}
}

func (p *Port) drained(vl wire.VL) event.Time {
	t := max(p.busyUntil, p.net.Clock.Now())
	if vl != expressLane && p.waiting&(1<<vl) != 0 {
		t += event.Time(p.lane(vl).queued) * event.Time(p.byteTime) >> byteTimeShift
	}
	return t
}

func (s *Switch) noteLoad(num topology.PortNum) {
	p := s.Port(num)
	if s.busyUntil[num-1] = p.busyUntil; p.waiting != 0 {
		s.busyUntil[num-1] = event.Never
	}
}

// Network returns the network that the switch is part of, for its clock and its randomness.
func (s *Switch) Network() *Network { return s.net }
