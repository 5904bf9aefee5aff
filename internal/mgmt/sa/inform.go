package sa

import (
	"cmp"
	"slices"

	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/wire"
)

// maxSubscriptions is the most of one port.
const maxSubscriptions = 64

// subscribers are the ports that have subscriptions.
type subscribers struct {
	listeners []*subscriber // oldest first
	byPort    map[*sm.Port]*subscriber
	// backlog counts the reports that wait, and due has the subscribers who may be sent some.
	backlog    int
	due        []*subscriber
	lastReport mad.TID
}

type subscriber struct {
	port          *sm.Port
	subscriptions []*subscription
	reports       fifo.Queue[report]
	outstanding   int
	isDue         bool
}

type subscription struct {
	mad.InformInfo
	enum    uint16
	address mgmt.Address
	trusted bool
}

// isSecret reports whether a trap tells of a key, which is for the trusted alone.
func isSecret(trap mad.TrapNumber) bool {
	const badSwitchPKey = mad.BadQKey + 1
	return trap >= mad.BadMKey && trap <= badSwitchPKey
}

// inform begins or ends a subscription. Reports go to the QP that began it, which the request that ends it must name.
func (s *server) inform(q *request) mad.Status {
	info := given[mad.InformInfo](q)
	put(q, &info)
	begins := info.Subscribe == 1
	if info.Subscribe > 1 || info.Generic > 1 || begins && !s.maySubscribe(q, &info) {
		return mad.InvalidRequest
	}
	if info.Subscribe = 1; begins {
		info.QPN = q.address.QPN
	}
	b := cmp.Or(s.byPort[q.from], &subscriber{port: q.from})
	switch i := slices.IndexFunc(b.subscriptions, func(u *subscription) bool { return u.InformInfo == info }); {
	case begins && i >= 0:
		b.subscriptions[i].address, b.subscriptions[i].trusted = q.address, q.trusted
	case begins && len(b.subscriptions) == maxSubscriptions:
		return mad.OutOfResources
	case begins:
		s.subscribe(b, &subscription{InformInfo: info, address: q.address, trusted: q.trusted})
	case i < 0:
		return mad.InvalidRequest
	default:
		if b.subscriptions = slices.Delete(b.subscriptions, i, i+1); len(b.subscriptions) == 0 {
			s.unsubscribe(q.from)
		}
	}
	return mad.OK
}

// maySubscribe reports whether the requester sees all the ports that it names.
func (s *server) maySubscribe(q *request, info *mad.InformInfo) bool {
	switch {
	case info.Generic == 1 && isSecret(info.Trap) && !q.trusted:
		return false
	case info.GID != wire.GID{}:
		return info.GID.IsMulticast() || s.sees(q.from, s.portWithGID(info.GID))
	}
	for lid := info.FirstLID; lid <= min(max(info.FirstLID, info.LastLID), wire.MaxUnicastLID); lid++ {
		if p := s.PortWithLID(lid); p != nil && !s.sees(q.from, p) {
			return false
		}
	}
	return true
}

// subscribe gives a subscription the lowest number that is free at its port. They stay in that order.
func (s *server) subscribe(b *subscriber, u *subscription) {
	if len(b.subscriptions) == 0 {
		if s.byPort == nil {
			s.byPort = map[*sm.Port]*subscriber{}
		}
		s.listeners, s.byPort[b.port] = append(s.listeners, b), b
	}
	for int(u.enum) < len(b.subscriptions) && b.subscriptions[u.enum].enum == u.enum {
		u.enum++
	}
	b.subscriptions = slices.Insert(b.subscriptions, int(u.enum), u)
}

// unsubscribe ends all of a port's subscriptions, and drops the reports that wait for it.
func (s *server) unsubscribe(p *sm.Port) {
	if b := s.byPort[p]; b != nil {
		s.backlog -= b.reports.Len()
		b.reports.Clear()
		delete(s.byPort, p)
		s.listeners = slices.DeleteFunc(s.listeners, func(other *subscriber) bool { return other == b })
	}
}

func (s *server) informRecords(q *request) mad.Status {
	for _, b := range s.listeners {
		if !s.sees(q.from, b.port) {
			continue
		}
		for _, u := range b.subscriptions {
			r := mad.InformRecord{Subscriber: b.port.GID(), Enum: u.enum, InformInfo: u.InformInfo}
			if !q.trusted {
				r.QPN = 0
			}
			offer(q, &r)
		}
	}
	return mad.OK
}
