package sa

import (
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
)

const (
	// MaxRecords is the most in one answer.
	MaxRecords = 1 << 18
	// maxSending bounds the bytes of the tables that requesters have not acknowledged yet.
	maxSending = 64 << 20
)

// request is one that has arrived, and what there is of its answer.
type request struct {
	mad.MAD
	address mgmt.Address
	from    *sm.Port
	trusted bool
	// mask has the components that a record has yet to be compared in. A handler takes out those that it deals with.
	mask mad.ComponentMask

	records []byte
	stride  int
	// full says that a record has found no room.
	full bool
	// reads, if there are any, complete the records, one each.
	reads []read
	match func(a, b []byte, mask mad.ComponentMask) bool
}

func (q *request) id() requestID { return requestID{q.address.LID, q.TID()} }

func (q *request) isQuery() bool { return q.Method() == mad.Get || q.Method() == mad.GetTable }

func (q *request) wantsTable() bool { return q.Method() == mad.GetTable || q.Method() == mad.GetMulti }

// take reports whether the request has some components, and leaves them to the caller.
func (q *request) take(components mad.ComponentMask) bool {
	has := q.mask.Has(components)
	q.mask &^= components
	return has
}

func (q *request) count() int { return len(q.records) / max(1, q.stride) }

// given returns the record in a request.
func given[T any](q *request) T { return mad.Decode[T](q.Data()) }

// put adds a record to the answer.
func put[T any](q *request, record *T) { putIf(q, record, 0) }

// offer adds a record if it is like the request's.
func offer[T any](q *request, record *T) { putIf(q, record, q.mask) }

// putIf adds a record if it is like the request's in some components, and reports whether it did.
func putIf[T any](q *request, record *T, mask mad.ComponentMask) bool {
	if q.stride == 0 {
		q.stride = mad.StrideOf[T]()
	}
	at := len(q.records)
	q.records = append(q.records, make([]byte, q.stride)...)
	mad.Encode(q.records[at:], record)
	like := mask == 0 || mad.Match[T](q.Data(), q.records[at:], mask)
	if q.full = q.full || like && q.count() > MaxRecords; q.full || !like {
		q.records = q.records[:at]
	}
	return len(q.records) > at
}

// outcome returns the status of a request whose records have been found.
func (s *server) outcome(q *request) mad.Status {
	switch {
	case q.Method() == mad.Get && q.count() == 0:
		return mad.NoRecords
	case q.Method() == mad.Get && q.count() > 1:
		return mad.TooManyRecords
	case q.full, q.wantsTable() && s.client.Sending()+len(q.records) > maxSending:
		return mad.OutOfResources
	}
	return mad.OK
}

// answer sends a request's records or, if something is wrong, the request itself.
func (s *server) answer(q *request, status mad.Status) {
	delete(s.open, q.id())
	if status == mad.OK {
		status = s.outcome(q)
	}
	m := q.MAD[:mad.Size]
	if q.Method() == mad.GetMulti && q.AttrID() == mad.AttrMultiPathRecord {
		mad.Admin(m).SetAttrID(mad.AttrPathRecord)
	}
	clear(m[mad.HeaderSize:mad.RMPPSize])
	mad.Admin(m).SetKey(0)
	mad.Admin(m).SetStride(0)
	if status == mad.OK && q.count() > 0 {
		mad.Admin(m).SetStride(q.stride)
	}
	switch {
	case status != mad.OK:
	case q.wantsTable():
		m = slices.Concat(m[:mad.SubnetAdmin.DataOffset()], q.records)
		mad.RMPP(m).SetHeader(mad.Segment, 0, 0, 0, 0)
	default:
		clear(m.Data())
		copy(m.Data(), q.records)
	}
	m.Answer(status)
	_ = s.client.Send(q.address, m) // If the same table is still going, so much the better.
}
