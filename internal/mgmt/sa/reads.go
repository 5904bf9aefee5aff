package sa

import (
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
)

const (
	// readWindow is the SMPs that are under way at a time.
	readWindow = 32
	// maxUnread bounds the records of all the requests that wait for SMPs.
	maxUnread = 2 * MaxRecords
)

// read is the SMP that fetches a record's block. A sweep does not keep such tables, which would be most of its work.
type read struct {
	from     *sm.Port
	id       mad.AttrID
	modifier mad.Modifier
}

// reads are the requests that wait for SMPs. They take turns, so that a large one holds up no other.
type reads struct {
	turns       []*reading
	unread      int
	outstanding int
}

type reading struct {
	*request
	sent, done int
	failed     bool
}

// offerUnread adds a record without its block, if it is like the request's in some components.
func offerUnread[T any](q *request, record *T, mask mad.ComponentMask, r read) {
	if q.match == nil {
		q.match = mad.Match[T]
	}
	if putIf(q, record, mask) {
		q.reads = append(q.reads, r)
	}
}

func (s *server) queueReads(q *request) {
	if q.full || s.reads.unread+len(q.reads) > maxUnread {
		s.answer(q, mad.OutOfResources)
		return
	}
	s.reads.unread += len(q.reads)
	s.reads.turns = append(s.reads.turns, &reading{request: q})
}

// read fills the window, unless a sweep is changing the ways to the nodes.
func (s *server) read() {
	for all := &s.reads; len(all.turns) > 0 && all.outstanding < readWindow; {
		if s.Busy() {
			s.schedule()
			return
		}
		r := all.turns[0]
		if all.turns[0], all.turns = nil, all.turns[1:]; r.failed {
			continue
		}
		next, block := r.reads[r.sent], r.records[r.sent*r.stride:][mad.BlockOffset:r.stride]
		if r.sent++; r.sent < len(r.reads) {
			all.turns = append(all.turns, r)
		}
		all.outstanding++
		s.Read(next.from, next.id, next.modifier, func(data []byte) {
			all.outstanding--
			copy(block, data)
			s.hasRead(r, data != nil)
			s.read()
		})
	}
}

// hasRead answers a request that has all its blocks. One that lacks any is refused: part of a table would pass for the whole.
func (s *server) hasRead(r *reading, ok bool) {
	if r.done++; r.failed || ok && r.done < len(r.reads) {
		return
	}
	s.reads.unread -= len(r.reads)
	if r.failed = !ok; r.failed {
		s.answer(r.request, mad.OutOfResources)
		return
	}
	all := r.records
	for r.records = all[:0]; len(all) > 0; all = all[r.stride:] {
		if r.match(r.Data(), all, r.mask) {
			r.records = append(r.records, all[:r.stride]...)
		}
	}
	s.answer(r.request, mad.OK)
}
