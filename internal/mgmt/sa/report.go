package sa

import (
	"time"

	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/wire"
)

const (
	// reportWindow is the reports that one port has under way, so that one which never answers holds up no other.
	reportWindow = 8
	// The most reports that wait for one port, and for all. Later ones are dropped.
	maxPortBacklog = 1 << 14
	maxBacklog     = 1 << 20
)

var reportPatience = mgmt.Patience{Timeout: time.Second, Retries: 3}

type report struct {
	to     *subscription
	notice *mad.ReportedNotice
}

// noticed takes a trap, or the manager's news of a port. That comes in the middle of a sweep.
func (s *server) noticed(n mad.Notice, issuer wire.GID) {
	about := s.EverFound(issuer.GUID())
	// A program can forge a trap with such a number, so the port must really be gone.
	if gid, ok := n.Subject(); ok && about == s.Own {
		about = s.EverFound(gid.GUID())
		if about != nil && n.Trap == mad.PortVanished && s.PortWithGUID(about.GUID) == nil {
			s.unsubscribe(about)
			s.leaveAll(about)
		}
	}
	s.tell(&mad.ReportedNotice{Notice: n, IssuerGID: issuer}, func(p *sm.Port) bool { return s.sees(p, about) })
	if len(s.due) > 0 || len(s.groups.changed) > 0 {
		s.schedule()
	}
}

func (s *server) tellOfGroup(trap mad.TrapNumber, g *group) {
	n := &mad.ReportedNotice{Notice: s.Notice(trap, g.MGID), IssuerGID: s.Own.GID()}
	s.tell(n, func(p *sm.Port) bool { return s.isIn(p, g.PKey) })
}

// tell queues a report for each subscription that wants it, at the ports that may know.
func (s *server) tell(n *mad.ReportedNotice, mayKnow func(*sm.Port) bool) {
	for _, b := range s.listeners {
		for _, u := range b.subscriptions {
			if u.wants(n) && mayKnow(b.port) && b.reports.Len() < maxPortBacklog && s.backlog < maxBacklog {
				b.reports.Push(report{u, n})
				if s.backlog++; !b.isDue {
					b.isDue, s.due = true, append(s.due, b)
				}
			}
		}
	}
}

func (u *subscription) wants(n *mad.ReportedNotice) bool {
	switch {
	case n.Generic != (u.Generic == 1), n.Generic && isSecret(n.Trap) && !u.trusted,
		u.Type != mad.AnyType && u.Type != uint16(n.Type),
		u.Trap != mad.AnyTrap && u.Trap != n.Trap,
		u.Producer != mad.AnyProducer && u.Producer != n.Producer:
		return false
	case u.GID != wire.GID{}:
		subject, _ := n.Subject()
		return u.GID == n.IssuerGID || u.GID == subject
	}
	return u.FirstLID == mad.AnyLID || n.Issuer >= u.FirstLID && n.Issuer <= max(u.FirstLID, u.LastLID)
}

// sendReports is called when the manager is ready, so that the news finds its routes, and those who act on it find the subnet as it says.
func (s *server) sendReports() {
	for _, b := range s.due {
		b.isDue = false
		s.reportTo(b)
	}
	s.due = nil
}

func (s *server) reportTo(b *subscriber) {
	for b.outstanding < reportWindow && b.reports.Len() > 0 {
		r, m := *b.reports.Pop(), mad.New(mad.SubnetAdmin, mad.Report, mad.AttrNotice, 0)
		s.backlog--
		s.lastReport++
		m.SetTID(s.lastReport)
		mad.Admin(m).SetStride(mad.StrideOf[mad.ReportedNotice]())
		mad.Encode(m.Data(), r.notice)
		b.outstanding++
		_ = s.client.Request(r.to.address, m, reportPatience, func(*mgmt.Datagram) { // It is whole, and new.
			b.outstanding--
			s.reportTo(b)
		})
	}
}
