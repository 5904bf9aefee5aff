package sa

import (
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

// maxGIDs is the most in one request.
const maxGIDs = 64

// longestRequest is a [mad.MultiPathRecord] that has them all.
var longestRequest = mad.SubnetAdmin.DataOffset() + mad.SizeOf[mad.MultiPathRecord]() + maxGIDs*len(wire.GID{})

// multiPaths takes one path from each pair of ports in turn, beginning with the pairs that have no port in common.
func (s *server) multiPaths(r *request) mad.Status {
	multi, gids := given[mad.MultiPathRecord](r), r.Data()[mad.SizeOf[mad.MultiPathRecord]():]
	ends := make([]pathEnd, int(multi.Sources)+int(multi.Targets))
	switch {
	case !r.mask.Has(mad.MultiPathCounts), r.mask&mad.MultiPathServiceID != 0 && !r.mask.Has(mad.MultiPathServiceID):
		return mad.TooFewComponents
	case len(ends) > maxGIDs:
		return mad.OutOfResources
	case multi.Sources == 0 || multi.Targets == 0 || len(gids) < len(ends)*len(wire.GID{}):
		return mad.InvalidRequest
	}
	for i := range ends {
		p := s.portWithGID(wire.GID(gids[i*len(wire.GID{}):]))
		if !s.sees(r.from, p) {
			return mad.InvalidGID
		}
		ends[i] = pathEnd{p, p.Info.LID, 1 << p.Info.LMC}
	}
	want, mask := multi.AsPath(r.mask)
	r.mask = mask
	q := newPathQuery(r, want)
	if q.most = min(q.most, 1<<7-1); !q.valid() {
		return mad.InvalidRequest
	}

	var pairs [][]byte // the records of each
	sources, targets := ends[:multi.Sources], ends[multi.Sources:]
	for shift := range targets {
		for i, from := range sources {
			if s.pathsBetween(q, from, targets[(i+shift)%len(targets)]); q.tried > MaxRecords {
				return mad.OutOfResources
			}
			pairs, q.records = append(pairs, q.records), nil
		}
	}
	for round := range q.most {
		for _, records := range pairs {
			if at := round * q.stride; at < len(records) && q.count() < q.most {
				q.records = append(q.records, records[at:at+q.stride]...)
			}
		}
	}
	return mad.OK
}
