package network

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Backlog returns how long a port needs for what it has yet to send of a lane.
func (s *Switch) Backlog(num topology.PortNum, vl wire.VL) event.Time {
	p := s.Port(num)
	backlog := max(0, p.busyUntil-s.net.Clock.Now())
	if vl != expressLane && p.waiting&(1<<vl) != 0 {
		backlog += event.Time(p.lane(vl).queued) * event.Time(p.byteTime) >> byteTimeShift
	}
	return backlog
}

// Idlest returns the port with the least [Switch.Backlog]. Of equals it takes the first from an index on, going round.
func (s *Switch) Idlest(ports []topology.PortNum, from int, vl wire.VL) topology.PortNum {
	if s.busyUntil == nil {
		s.busyUntil = make([]event.Time, len(s.ports))
		for i := range s.ports {
			s.noteLoad(topology.PortNum(i + 1))
		}
	}
	// With the distance from that index in its low byte, one minimum finds the port, and no branch has to be guessed.
	now, best := s.net.Clock.Now(), event.Never
	for i, num := range ports {
		backlog := max(0, s.busyUntil[num-1]-now)
		if backlog == event.Never-now {
			backlog = s.Backlog(num, vl)
		}
		best = min(best, backlog<<8|event.Time(uint8(i-from)))
	}
	return ports[uint8(best)+uint8(from)]
}

func (s *Switch) noteLoad(num topology.PortNum) {
	p := s.Port(num)
	if s.busyUntil[num-1] = p.busyUntil; p.waiting != 0 {
		s.busyUntil[num-1] = event.Never
	}
}
