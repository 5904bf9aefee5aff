package sa

import (
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

func (s *server) linearRecords(q *request) mad.Status {
	for p := range s.subjects(q) {
		r := mad.LinearRecord{LID: p.Info.LID}
		for rest := p.Node.Table; len(rest) > 0; r.Block++ {
			n := copy(r.Ports[:], rest)
			for rest = rest[n:]; n < len(r.Ports); n++ {
				r.Ports[n] = routing.NoRoute
			}
			offer(q, &r)
		}
	}
	return mad.OK
}

func (s *server) multicastRecords(q *request) mad.Status {
	for p := range s.subjects(q) {
		r := mad.MulticastRecord{LID: p.Info.LID}
		for rest := p.Node.Groups; len(rest) > 0; rest = rest[len(r.Masks):] {
			for r.Position = 0; int(r.Position) <= int(p.Node.Info.Ports)/16; r.Position++ {
				for i := range r.Masks {
					r.Masks[i] = rest[i][r.Position]
				}
				offer(q, &r)
			}
			r.Block++
		}
	}
	return mad.OK
}

// The records that follow begin with their place: the components that say which block they are.
// The numbers of ports are a switch's: an adapter's port is known by its LID.

func (s *server) pKeyRecords(q *request) mad.Status {
	if !q.trusted { // They tell of partitions that the requester is not in (15.4.1.2).
		return mad.InvalidRequest
	}
	const place = 1<<3 - 1
	for end := range s.subjects(q) {
		ports, mask := portsOf(end), q.mask&place
		if !end.Node.IsSwitch() {
			mask &^= mad.PKeyPort
		}
		for i := range ports {
			num, keys := ports[i].Num, end.Node.Info.PartitionCap
			if num != end.Num {
				keys = end.Node.Switch.PartitionCap
			}
			for block := 0; block*len(mad.PKeyBlock{}) < int(keys); block++ {
				r := mad.PKeyRecord{LID: end.Info.LID, Block: uint16(block), Port: num}
				offerUnread(q, &r, mask, read{end, mad.AttrPKeyTable, mad.PortBlock(num, block)})
			}
		}
	}
	q.mask &^= place
	return mad.OK
}

func (s *server) laneRecords(q *request) mad.Status {
	for end := range s.subjects(q) {
		ports, mask := len(portsOf(end)), q.mask&mad.SLToVLPorts
		if !end.Node.IsSwitch() {
			mask = 0
		}
		for pair := range ports * ports {
			r := mad.SLToVLRecord{LID: end.Info.LID, In: topology.PortNum(pair % ports), Out: topology.PortNum(pair / ports)}
			offerUnread(q, &r, mask, read{end, mad.AttrSLToVL, mad.PortPair(r.In, r.Out)})
		}
	}
	q.mask &^= mad.SLToVLPorts
	return mad.OK
}

func (s *server) arbitrationRecords(q *request) mad.Status {
	const place = 1<<3 - 1
	for end := range s.subjects(q) {
		ports, mask := portsOf(end), q.mask&place
		if end.Node.IsSwitch() {
			ports = ports[1:] // Port 0 has no link to share out.
		} else {
			mask &^= mad.ArbitrationPort
		}
		for i := range ports {
			for _, part := range [...]mad.ArbitrationPart{mad.LowPriority, mad.HighPriority} {
				r := mad.ArbitrationRecord{LID: end.Info.LID, Port: ports[i].Num, Part: part}
				offerUnread(q, &r, mask, read{end, mad.AttrVLArbitration, part.Of(r.Port)})
			}
		}
	}
	q.mask &^= place
	return mad.OK
}

func (s *server) guidRecords(q *request) mad.Status {
	const place = 1<<2 - 1
	for end := range s.subjects(q) {
		for block := 0; block*len(mad.GUIDBlock{}) < int(end.Info.GUIDCap); block++ {
			r := mad.GUIDRecord{LID: end.Info.LID, Block: uint8(block)}
			offerUnread(q, &r, q.mask&place, read{end, mad.AttrGUIDInfo, mad.Modifier(block)})
		}
	}
	return mad.OK
}
