package sm

import (
	"time"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

// A phase starts some SMPs. The next begins when all have been answered.
type phase func()

// scope is how much a sweep looks at.
type scope uint8

const (
	nothing    scope = iota
	membership       // of multicast groups
	changes          // the switches that say that a link has come or gone
	everything
)

// phasesOf returns a sweep's. It ends at decide unless the manager is master. No port is active before its routes and partitions are in place.
func (m *Manager) phasesOf(s scope) []phase {
	if s == membership {
		return []phase{m.routeGroups}
	}
	return []phase{
		m.discover, m.findManagers, m.decide,
		m.address, m.partition, m.route, m.tune, m.routeGroups, m.activate,
		m.announce, m.yield,
	}
}

type sweep struct {
	scope  scope // of the one under way
	wanted scope // of the next
	phases []phase
	failed bool
	// swept says that the manager has set the subnet up since it became master.
	swept bool
	// unheard says that some switch sent its traps elsewhere, or none, when its ports were read.
	unheard bool
	// silent says that a manager has not answered. It may be a second master, and so is asked again.
	silent  bool
	retry   time.Duration
	waiting []func()
}

// The wait before a sweep that has failed is repeated. It doubles while they keep failing.
const firstRetry, longestRetry = time.Second, time.Minute

// Busy reports whether a sweep is under way.
func (m *Manager) Busy() bool { return m.scope != nothing }

// Failed reports whether the last sweep has left something undone, and so will be repeated.
func (m *Manager) Failed() bool { return m.failed }

// WhenReady calls f as soon as the manager knows the subnet and has made all the changes that it has been asked for.
// If it is not master, or ceases to be, f is never called.
func (m *Manager) WhenReady(f func()) {
	switch {
	case m.state != mad.Master:
	case m.swept && !m.Busy():
		f()
	default:
		if m.waiting = append(m.waiting, f); !m.Busy() {
			m.request(everything)
		}
	}
}

// request has a sweep made, now or after the one under way.
func (m *Manager) request(s scope) {
	if m.wanted = max(m.wanted, s); !m.Busy() {
		m.begin()
		m.proceed()
	}
}

func (m *Manager) begin() {
	if m.scope, m.wanted = m.wanted, nothing; !m.swept {
		m.scope = everything
	}
	m.failed = m.failed && m.scope == membership // which repairs nothing
	m.phases = m.phasesOf(m.scope)
}

// proceed does whatever of the sweep can be done without waiting.
func (m *Manager) proceed() {
	for m.Busy() {
		switch {
		case m.outstanding >= window:
			return
		case m.tasks.Len() > 0:
			task := m.tasks.Pop()
			run := *task
			*task = nil
			run()
		case m.outstanding > 0:
			return
		case len(m.phases) > 0:
			next := m.phases[0]
			m.phases = m.phases[1:]
			next()
		default:
			m.end()
		}
	}
}

// fail notes that an SMP got no good answer. If a trap has come meanwhile, the
// rest would most likely go the same way, a time-out each: so the sweep starts again.
func (m *Manager) fail(to target) {
	if m.failed = true; to.Port != nil {
		to.End().forget()
	}
	if m.wanted >= changes {
		m.tasks.Clear()
		m.phases = nil
	}
}

func (m *Manager) end() {
	if m.Undisturbed {
		m.Undisturbed, m.unheard = false, false
	}
	if m.unheard && !m.failed { // Their bits may not tell what has changed since: another master clears them too.
		m.unheard, m.wanted = false, everything
	}
	if m.wanted < changes && (m.scope > membership || m.failed && m.retry == 0) {
		m.scheduleSweep()
	}
	if m.wanted != nothing {
		m.begin()
		return
	}
	m.scope = nothing
	waiting := m.waiting
	m.waiting = nil
	for _, f := range waiting {
		m.WhenReady(f)
	}
}

func (m *Manager) scheduleSweep() {
	switch {
	case m.state != mad.Master && m.state != mad.Discovering:
	case m.failed || m.silent:
		m.retry = min(max(firstRetry, 2*m.retry), longestRetry)
		m.after(m.retry, &m.wakeUp)
	case m.Sweep > 0:
		m.retry = 0
		m.after(m.Sweep, &m.wakeUp)
	default:
		m.retry = 0
		m.clock().Stop(&m.wakeUp)
	}
}

// abandon ends the sweep under way, and all that waits for it.
func (m *Manager) abandon() {
	if c := m.clients[1]; c != nil {
		c.Abandon()
	}
	m.tasks.Clear()
	m.outstanding, m.sweep = 0, sweep{}
	m.clock().Stop(&m.wakeUp)
}

// announce tells the administration of the ports that have come and gone.
func (m *Manager) announce() {
	first := !m.swept
	m.swept = true
	for p := range m.allEndPorts {
		present, trap := p.reached == m.pass, mad.PortVanished
		if present == p.present {
			continue
		}
		if p.present = present; present {
			trap = mad.PortAppeared
		} else {
			p.forget()
		}
		if !first {
			m.notify(m.Notice(trap, p.GID()), m.Own)
		}
	}
}

// Notice returns the manager's own news of a port or a multicast group.
func (m *Manager) Notice(trap mad.TrapNumber, about wire.GID) mad.Notice {
	return mad.NewNotice(trap, mad.SubnetChange, mad.ClassManager, m.Port.LID, mad.AboutGID{GID: about})
}
