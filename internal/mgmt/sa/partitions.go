package sa

import (
	"iter"
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/partition"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/wire"
)

// loadPartitions takes in their service levels and their groups.
func (s *server) loadPartitions() {
	s.levels = map[wire.PKey]wire.SL{}
	s.groups.init(s.multicastLIDs())
	for _, p := range s.Partitions.All() {
		s.levels[p.Key] = p.SL
		for _, g := range p.Groups {
			s.groups.add(&group{permanent: true, MemberRecord: mad.MemberRecord{
				MGID: g.MGID, QKey: g.QKey, PKey: p.Key | wire.FullMember, MTU: g.MTU, Rate: mad.Rate(g.Rate), Lifetime: sm.SubnetTimeout,
				SL: g.SL, TClass: g.TClass, FlowLabel: g.FlowLabel, Scope: g.Scope,
			}})
		}
	}
}

// keysOf returns the P_Keys that an end port has or, if the manager has lost track of them, should have.
func (s *server) keysOf(p *sm.Port) []wire.PKey {
	if p.PKeys != nil {
		return p.PKeys
	}
	return s.Partitions.Keys(partition.Port{GUID: p.GUID, Kind: s.Fabric.Nodes[p.Node.ID].Kind, Self: p == s.Own})
}

// isIn reports whether an end port is a member of a key's partition, full or limited.
func (s *server) isIn(p *sm.Port, key wire.PKey) bool {
	return slices.ContainsFunc(s.keysOf(p), (key | wire.FullMember).Admits)
}

// sharedKey returns the first of a port's keys by which it reaches another, or 0. Unless within is 0, it is of that partition.
func (s *server) sharedKey(from, to *sm.Port, within wire.PKey) wire.PKey {
	theirs := s.keysOf(to)
	for _, key := range s.keysOf(from) {
		if (within == 0 || key.Partition() == within.Partition()) && slices.ContainsFunc(theirs, key.Admits) {
			return key
		}
	}
	return 0
}

// sees reports whether one end port may learn of another (15.4.1).
func (s *server) sees(p, other *sm.Port) bool {
	return other != nil && (p == other || s.sharedKey(p, other, 0) != 0)
}

// portWithGID returns an end port, or nil. The subnet's prefix is the link-local one.
func (s *server) portWithGID(gid wire.GID) *sm.Port {
	if gid.Prefix() != wire.DefaultSubnetPrefix {
		return nil
	}
	return s.PortWithGUID(gid.GUID())
}

// visible yields all the end ports that a requester sees, while its answer has room.
func (s *server) visible(q *request) iter.Seq[*sm.Port] {
	return func(yield func(*sm.Port) bool) {
		for p := range s.EndPorts() {
			if q.full || s.sees(q.from, p) && !yield(p) {
				return
			}
		}
	}
}

// only yields one end port, if it is not nil and the requester sees it.
func (s *server) only(q *request, p *sm.Port) iter.Seq[*sm.Port] {
	return func(yield func(*sm.Port) bool) {
		if s.sees(q.from, p) {
			yield(p)
		}
	}
}

// subjects yields the end ports that a request is about, if its record begins with a LID. Any of a port's LIDs stands for it.
func (s *server) subjects(q *request) iter.Seq[*sm.Port] {
	if q.take(mad.RecordLID) {
		return s.only(q, s.PortWithLID(given[wire.LID](q)))
	}
	return s.visible(q)
}
