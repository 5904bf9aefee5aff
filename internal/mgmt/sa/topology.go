package sa

import (
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
)

// portsOf returns the ports that go by an end port's LID: itself, or all of its switch's.
func portsOf(end *sm.Port) []sm.Port {
	if end.Node.IsSwitch() {
		return end.Node.Ports
	}
	return end.Node.Ports[end.Num:][:1]
}

func (s *server) nodeRecords(q *request) mad.Status {
	ports := s.only(q, s.PortWithGUID(given[mad.NodeRecord](q).PortGUID))
	if q.mask.Has(mad.RecordLID) || !q.mask.Has(mad.NodePortGUID) {
		ports = s.subjects(q)
	}
	for p := range ports {
		r := mad.NodeRecord{LID: p.Info.LID, NodeInfo: p.Node.Info, Description: p.Node.Description}
		r.PortGUID, r.LocalPort = p.GUID, p.Num
		offer(q, &r)
	}
	return mad.OK
}

func (s *server) portRecords(q *request) mad.Status {
	var needed mad.PortInfo
	want, r := given[mad.PortInfoRecord](q), mad.PortInfoRecord{}
	if q.take(mad.PortOptions) {
		r.Options = want.Options
	}
	if atLeast := q.Modifier()&mad.AtLeastCapabilities != 0; atLeast {
		if q.take(mad.PortCapabilities) {
			needed.Capabilities = want.Capabilities
		}
		if q.take(mad.PortCapabilities2) {
			needed.Capabilities2 = want.Capabilities2
		}
	}
	for end := range s.subjects(q) {
		ports := portsOf(end)
		for i := range ports {
			r.EndLID, r.Port, r.PortInfo = end.Info.LID, ports[i].Num, ports[i].Info
			if !q.trusted { // before the comparison, which would tell of a right guess
				r.MKey = 0
			}
			if needed.Capabilities&^r.Capabilities == 0 && needed.Capabilities2&^r.Capabilities2 == 0 {
				offer(q, &r)
			}
		}
	}
	return mad.OK
}

func (s *server) switchRecords(q *request) mad.Status {
	for p := range s.subjects(q) {
		if p.Node.IsSwitch() {
			offer(q, &mad.SwitchInfoRecord{LID: p.Info.LID, SwitchInfo: p.Node.Switch})
		}
	}
	return mad.OK
}

func (s *server) linkRecords(q *request) mad.Status {
	to, anywhere := s.PortWithLID(given[mad.LinkRecord](q).ToLID), !q.take(mad.LinkToLID)
	for end := range s.subjects(q) {
		ports := portsOf(end)
		for i := range ports {
			if far := ports[i].Peer; far != nil && (anywhere || far.End() == to) && s.sees(q.from, far.End()) {
				offer(q, &mad.LinkRecord{FromLID: end.Info.LID, FromPort: ports[i].Num, ToPort: far.Num, ToLID: far.End().Info.LID})
			}
		}
	}
	return mad.OK
}

func (s *server) managerRecords(q *request) mad.Status {
	at, anywhere := s.PortWithLID(given[mad.SMInfoRecord](q).LID), !q.take(mad.RecordLID)
	for _, m := range append([]sm.Remote{{Port: s.Own, SMInfo: s.Info()}}, s.Remotes()...) {
		if m.Key = 0; (anywhere || m.Port == at) && s.sees(q.from, m.Port) {
			offer(q, &mad.SMInfoRecord{LID: m.Port.Info.LID, SMInfo: m.SMInfo})
		}
	}
	return mad.OK
}
