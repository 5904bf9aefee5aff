package sm

import (
	"slices"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

// Remote is another manager.
type Remote struct {
	Port *Port
	mad.SMInfo
}

// watch is a standby's on the manager that it defers to.
type watch struct {
	on     *Port
	misses int
	timer  event.Timer
	// untold says that a handover has had no answer. Without it, a master would go on trusting tables that this one has written over.
	untold bool
}

// A standby takes over after this many polls in a row without a good answer.
const pollEvery, maxMisses = 500 * time.Millisecond, 3

// become changes the manager's state (14.4.1), and drops what it was doing.
func (m *Manager) become(state mad.SMState) {
	m.abandon()
	m.clock().Stop(&m.watch.timer)
	m.enter(state)
	switch state {
	case mad.Discovering:
		m.request(everything)
	case mad.Standby:
		m.watch.misses, m.watch.untold = 0, false
		m.after(pollEvery, &m.watch.timer)
	case mad.Master, mad.NotActive:
	}
}

func (m *Manager) enter(state mad.SMState) {
	was := m.state
	if m.state = state; was == mad.Master { // Its successor will write the tables, and its clients join there.
		m.Installed, m.groups = false, groups{}
		for p := range m.allEndPorts {
			p.forget()
		}
	}
	if m.Observer != nil && (was == mad.Master) != (state == mad.Master) {
		m.Observer.Mastery(state == mad.Master)
	}
}

// askManager sends another manager this one's SMInfo, and gives done the answer, or one that is not active.
func (m *Manager) askManager(p *Port, method mad.Method, control mad.SMControl, done func(mad.SMInfo)) {
	smp := m.prepare(target{Port: p}, method, mad.AttrSMInfo, mad.Modifier(control))
	own := m.Info()
	if own.Key = smKey; control == mad.Acknowledge { // Only a standby may.
		own.State = mad.Standby
	} else if control == mad.Handover { // Only a master may, and this one has just stood down.
		own.State = mad.Master
	}
	mad.Encode(smp.Data(), &own)
	m.exchange(smp, func(data []byte) {
		if data == nil {
			done(mad.SMInfo{})
		} else {
			done(mad.Decode[mad.SMInfo](data))
		}
	})
}

// findManagers asks every port that says that it has a manager.
func (m *Manager) findManagers() {
	m.remotes, m.silent = nil, false
	for p := range m.EndPorts() {
		if p == m.Own || p.Info.Capabilities&wire.IsSM == 0 {
			continue
		}
		m.outstanding++
		m.askManager(p, mad.Get, 0, func(info mad.SMInfo) {
			if m.outstanding--; info.GUID == 0 {
				m.silent = true
			} else if info.State != mad.NotActive && info.Key == smKey {
				m.remotes = append(m.remotes, Remote{p, info})
			}
			m.proceed()
		})
	}
}

// superior returns the best of the other managers that are in one of some states, if it outranks this one.
func (m *Manager) superior(states ...mad.SMState) (best Remote, ok bool) {
	best.SMInfo = m.Info()
	for _, r := range m.remotes {
		if slices.Contains(states, r.State) && r.Outranks(best.SMInfo) {
			best, ok = r, true
		}
	}
	return best, ok
}

// decide settles whether this manager goes on to set the subnet up. A newcomer
// never takes it from a master: it waits to be handed it.
func (m *Manager) decide() {
	if m.Own == nil || m.Own.reached != m.pass { // Its own port does not answer.
		m.phases, m.waiting = nil, nil
		return
	}
	if m.state == mad.Master {
		if r, ok := m.superior(mad.Master); ok {
			m.handOver(r.Port)
		}
		return
	}
	if master := slices.IndexFunc(m.remotes, func(r Remote) bool { return r.State == mad.Master }); master >= 0 {
		m.standBy(m.remotes[master].Port)
		m.host.SetIsSM(m.Port.ID, true) // It may have asked while this one was still discovering.
	} else if r, ok := m.superior(mad.Discovering, mad.Standby); ok {
		m.standBy(r.Port)
	} else {
		m.enter(mad.Master)
	}
}

// yield hands the subnet, now that it is whole, to a standby that outranks this manager.
func (m *Manager) yield() {
	if r, ok := m.superior(mad.Standby); ok {
		m.handOver(r.Port)
		return
	}
	// One that is discovering will be a standby, and a second master will give way: look again until they have.
	m.failed = m.failed || slices.ContainsFunc(m.remotes, func(r Remote) bool { return r.State != mad.Standby })
	for _, r := range m.remotes {
		if r.State == mad.Master {
			m.makeKnown(r.Port)
		}
	}
}

// makeKnown has a second master look at this one's port. Nothing else would make it, now that the switches' traps come here.
func (m *Manager) makeKnown(to *Port) {
	trap := mad.New(mad.LIDRouted, mad.Trap, mad.AttrNotice, 0)
	mad.Encode(trap.Data(), new(mad.CapabilitiesNotice(m.Own.Node.Info.Type, &m.Own.Info)))
	m.activity++
	trap.SetTID(mad.TID(m.activity))
	trap.SetKey(m.MKey)
	_ = m.clients[0].Request(mgmt.Address{LID: to.Info.LID}, trap, smpPatience, func(*mgmt.Datagram) {}) // It is whole, and new.
}

// handOver does not wait for the acknowledgement, which OpenSM never sends. If the other does not take over, polling shows it.
func (m *Manager) handOver(to *Port) {
	m.standBy(to)
	m.sendHandover()
}

func (m *Manager) sendHandover() {
	m.askManager(m.watch.on, mad.Set, mad.Handover, func(info mad.SMInfo) { m.watch.untold = info.GUID == 0 })
}

func (m *Manager) standBy(p *Port) {
	m.watch.on = p
	m.become(mad.Standby)
}

func (m *Manager) poll() {
	if m.watch.untold {
		m.sendHandover()
	}
	m.askManager(m.watch.on, mad.Get, 0, func(info mad.SMInfo) {
		if m.watch.misses++; info.State == mad.Master || info.State == mad.Discovering {
			m.watch.misses = 0
		}
		if m.watch.misses < maxMisses {
			m.after(pollEvery, &m.watch.timer)
		} else {
			m.become(mad.Discovering)
		}
	})
}

func (m *Manager) receiveSMInfo(d *mgmt.Datagram) {
	sender, status := mad.Decode[mad.SMInfo](d.Data()), mad.OK
	if d.Method() == mad.Set && (sender.Key != smKey || !m.obey(mad.SMControl(d.Modifier()), sender)) {
		status = mad.InvalidValue
	}
	info := m.Info()
	// OpenSM asks without an SM_Key, and ignores a manager that answers without one. It hides its own as it would an M_Key.
	if sender.Key == smKey || m.MKey == 0 || m.Protection == mad.ShowKey || d.Key() == m.MKey {
		info.Key = smKey
	}
	mad.Encode(d.Data(), &info)
	m.Port.Answer(d, status)
}

// obey reports whether the manager's state allows what another tells it.
func (m *Manager) obey(control mad.SMControl, sender mad.SMInfo) bool {
	switch {
	case control == mad.Acknowledge:
	case control == mad.Handover && (m.state == mad.Standby || m.state == mad.Master):
		m.become(mad.Discovering) // That forgets the tables, which the sender has written.
		m.enter(mad.Master)
		m.WhenReady(func() {
			if p := m.PortWithGUID(sender.GUID); p != nil {
				m.askManager(p, mad.Set, mad.Acknowledge, func(mad.SMInfo) {})
			}
		})
	case control == mad.Disable && m.state == mad.Standby:
		m.become(mad.NotActive)
	case control == mad.BecomeStandby && m.state == mad.NotActive:
		m.become(mad.Standby)
	case control == mad.Discover && m.state == mad.Standby:
		m.become(mad.Discovering)
	default:
		return false
	}
	return true
}
