package sa

import (
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/wire"
)

// pathQuery is a request for paths.
type pathQuery struct {
	*request
	want mad.PathRecord
	wishes
	// most is the paths that are wanted between two ports.
	most int
	// tried is the pairs of LIDs that have been looked at, which bounds the work of a request that few of them meet.
	tried int
}

// pathEnd is an end port, with those of its LIDs that a request allows.
type pathEnd struct {
	*sm.Port
	first wire.LID
	lids  int
}

func newPathQuery(r *request, want mad.PathRecord) *pathQuery {
	q := &pathQuery{request: r, want: want, most: MaxRecords, wishes: wishes{
		takeWish(r, mad.PathMTU, want.MTUSelector, want.MTU),
		takeWish(r, mad.PathRate, want.RateSelector, want.Rate.Nominal()),
		takeWish(r, mad.PathLifetime, want.LifetimeSelector, want.Lifetime),
	}}
	if q.Method() == mad.Get {
		q.most = 1
	} else if q.mask.Has(mad.PathPaths) {
		q.most = int(want.Paths)
	}
	if q.mask.Has(mad.PathRaw) && want.Raw || q.mask.Has(mad.PathPKey) && want.PKey.Partition() == 0 { // No port sends such packets.
		q.most = 0
	}
	return q
}

func (s *server) pathRecords(r *request) mad.Status {
	want := given[mad.PathRecord](r)
	q := newPathQuery(r, want)
	switch {
	case !q.valid():
		return mad.InvalidRequest
	case q.mask&mad.PathServiceID != 0 && !q.mask.Has(mad.PathServiceID):
		return mad.TooFewComponents
	case q.most == 0:
		return mad.OK
	}
	sources, status := s.pathEnds(r, mad.PathSGID, want.SGID, mad.PathSLID, want.SLID)
	if status != mad.OK {
		return status
	}
	if q.mask.Has(mad.PathDGID) && want.DGID.IsMulticast() {
		s.pathToGroup(q, sources)
		return mad.OK
	}
	targets, status := s.pathEnds(r, mad.PathDGID, want.DGID, mad.PathDLID, want.DLID)
	if status != mad.OK {
		return status
	}
	if len(sources)*len(targets) > MaxRecords {
		return mad.OutOfResources
	}
	for _, from := range sources {
		for _, to := range targets {
			if s.pathsBetween(q, from, to); q.tried > MaxRecords {
				return mad.OutOfResources
			}
			if q.Method() == mad.Get && q.count() > 0 { // Any one will do.
				return mad.OK
			}
		}
	}
	return mad.OK
}

// pathEnds returns the ports that a request allows at one end, by a GID, a LID, both or neither.
func (s *server) pathEnds(q *request, byGID mad.ComponentMask, gid wire.GID, byLID mad.ComponentMask, lid wire.LID) (ends []pathEnd, _ mad.Status) {
	ports := s.visible(q)
	switch withGID, withLID := s.portWithGID(gid), s.PortWithLID(lid); {
	case q.mask.Has(byGID) && gid.Prefix() != wire.DefaultSubnetPrefix:
		return nil, mad.InvalidGID
	case q.mask.Has(byGID|byLID) && (withGID == nil || withLID == nil):
		return nil, mad.OK
	case q.mask.Has(byGID|byLID) && withGID != withLID:
		return nil, mad.InvalidRequest
	case q.mask.Has(byLID) && s.sees(q.from, withLID):
		return []pathEnd{{withLID, lid, 1}}, mad.OK
	case q.mask.Has(byLID):
		return nil, mad.OK
	case q.mask.Has(byGID):
		ports = s.only(q, withGID)
	}
	for p := range ports {
		ends = append(ends, pathEnd{p, p.Info.LID, 1 << p.Info.LMC})
	}
	return ends, mad.OK
}

// pathsBetween adds those of two ports. First come the paths that have no LID in common, and so the fewest links.
func (s *server) pathsBetween(q *pathQuery, from, to pathEnd) {
	r, ok := s.betweenPorts(q, from.Port, to.Port)
	if !ok {
		return
	}
	enough := q.count() + q.most
	try := func(i, j int) {
		if q.count() < enough {
			q.tried++
			r.SLID, r.DLID = from.first+wire.LID(i), to.first+wire.LID(j)
			s.pathByLIDs(q, from.Port, to.Port, &r)
		}
	}
	for i := range min(from.lids, to.lids) {
		try(i, i)
	}
	r.Preference = 2 // as OpenSM has it
	for pair := 0; pair < from.lids*to.lids && q.count() < enough; pair++ {
		if i, j := pair/to.lids, pair%to.lids; i != j {
			try(i, j)
		}
	}
}

// betweenPorts returns what all the paths from one port to another have in common, if there may be any.
func (s *server) betweenPorts(q *pathQuery, from, to *sm.Port) (r mad.PathRecord, ok bool) {
	r = q.echo()
	r.SGID, r.DGID = from.GID(), to.GID()
	if r.PKey = s.sharedKey(from, to, r.PKey); r.PKey == 0 {
		return r, false
	}
	if q.mask.Has(mad.PathPKey) {
		r.PKey = q.want.PKey
	}

	// Routes that spread over lanes are free of credit loops only on their own service levels.
	if lanes, a, b := s.Current().Lanes, switchOf(from), switchOf(to); lanes != nil && a != nil && b != nil {
		r.SL = lanes.SL(a.ID, b.ID)
	} else if r.SL = s.levels[r.PKey.Partition()]; q.mask.Has(mad.PathSL) {
		r.SL = q.want.SL
	}
	if q.mask.Has(mad.PathSL) && r.SL != q.want.SL {
		return r, false
	}

	if from != to { // Switches set no limit of their own.
		r.Lifetime = sm.SubnetTimeout
	}
	r.Lifetime, ok = q.lifetime.upTo(r.Lifetime)
	return r, ok
}

// echo returns a record with those of the request's fields that are the requester's to choose.
func (q *pathQuery) echo() mad.PathRecord {
	var r mad.PathRecord
	r.MTUSelector, r.RateSelector, r.LifetimeSelector = mad.Exactly, mad.Exactly, mad.Exactly
	if q.mask.Has(mad.PathServiceID) {
		r.ServiceID = q.want.ServiceID
	}
	if q.mask.Has(mad.PathFlowLabel) {
		r.FlowLabel = q.want.FlowLabel
	}
	if q.mask.Has(mad.PathHopLimit) {
		r.HopLimit = q.want.HopLimit
	}
	if q.mask.Has(mad.PathTClass) {
		r.TClass = q.want.TClass
	}
	if q.mask.Has(mad.PathPKey) {
		r.PKey = q.want.PKey
	}
	return r
}

// pathByLIDs completes a record that has its LIDs, and adds it if the route will do. A reversible path's MTU and rate hold both ways.
func (s *server) pathByLIDs(q *pathQuery, from, to *sm.Port, r *mad.PathRecord) {
	there, ok := s.follow(from, to, r.DLID)
	back, reversible := s.follow(to, from, r.SLID)
	if !ok || !reversible && q.mask.Has(mad.PathReversible) && q.want.Reversible {
		return
	}
	if r.Reversible = reversible; reversible {
		there = there.within(back)
	}
	if r.MTU, r.Rate, ok = q.fit(there); ok {
		put(q.request, r)
	}
}

// pathToGroup adds the one path to a multicast group. A source, if the request names one, must have joined it.
func (s *server) pathToGroup(q *pathQuery, sources []pathEnd) {
	g, r := s.groups.byMGID[q.want.DGID], q.echo()
	if g == nil || !s.isIn(q.from, g.PKey) || !q.allow(&g.MemberRecord) || r.PKey != 0 && r.PKey.Partition() != g.PKey.Partition() {
		return
	}
	if q.mask&(mad.PathSGID|mad.PathSLID) != 0 {
		if !slices.ContainsFunc(sources, func(e pathEnd) bool { return g.byPort[e.Port] != nil }) {
			return
		}
		r.SGID, r.SLID = sources[0].GID(), sources[0].first
	}
	r.DGID, r.DLID, r.PKey, r.SL = g.MGID, g.MLID, g.PKey, g.SL
	r.FlowLabel, r.HopLimit, r.TClass = g.FlowLabel, g.HopLimit, g.TClass
	r.MTU, r.Rate, r.Lifetime = g.MTU, g.Rate, g.Lifetime
	putIf(q.request, &r, q.mask&(mad.PathDLID|mad.PathSL|mad.PathFlowLabel|mad.PathHopLimit|mad.PathTClass))
}
