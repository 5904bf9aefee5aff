// Package sm is the built-in subnet manager. It learns and changes the fabric by SMPs alone.
//
// It is given the fabric's description as a cabling plan, with the routes for
// it. It sets up the part that it finds, and routes round the links that it does not.
// sweep.go lists the phases.
package sm

import (
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/partition"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Plan is what the subnet should be.
type Plan struct {
	Fabric *topology.Fabric
	Routes *routing.Routes
	// Partitions may be nil.
	Partitions *partition.Table
	// Installed says that the plan has been put in place without SMPs, with this manager as master.
	// It then looks at the subnet only when something happens or somebody asks.
	Installed bool
	// Undisturbed says that nothing else happens until the first sweep has ended, which saves looking twice.
	Undisturbed bool
}

// SubnetTimeout is the longest that a packet lives, as every port is told: about a second.
const SubnetTimeout wire.Lifetime = 18

// Host is the software on the manager's own port.
type Host interface {
	// SetIsSM says whether a manager runs there, and tells the master.
	SetIsSM(port topology.Port, is bool)
}

// Observer is the subnet's administration.
type Observer interface {
	// Mastery is called when the manager becomes master, and when it ceases to be.
	Mastery(is bool)
	// Noticed tells of a trap, or of a port that has come or gone.
	Noticed(n mad.Notice, issuer wire.GID)
}

// Manager is a subnet manager on one end port.
type Manager struct {
	Plan
	Options
	// Port is where it runs.
	Port *mgmt.Port
	// Subnet is what it has found. It is whole only within a call from [Manager.WhenReady].
	Subnet
	// Observer may be nil, and is set before [Manager.Start].
	Observer Observer

	host    Host
	clients [2]*mgmt.Client // routed by LID, and directed
	state   mad.SMState
	// remotes are the other managers that the last sweep found.
	remotes []Remote
	// current are the routes that are in force: the plan's, without the links that are lost.
	current *routing.Routes
	lost    []*topology.Link
	groups  groups

	sender
	sweep
	watch  watch
	wakeUp event.Timer // for the next sweep
}

// New returns a manager that has not started.
func New(port *mgmt.Port, host Host, plan Plan, opts Options) *Manager {
	m := &Manager{Plan: plan, Options: opts, Port: port, host: host, current: plan.Routes}
	m.wakeUp.Handler = event.Func(func() { m.request(everything) })
	m.watch.timer.Handler = event.Func(m.poll)
	return m
}

// Start has the manager look for others, and take over the subnet unless one of them should.
// It fails if another manager runs on its port.
func (m *Manager) Start() error {
	if m.Port.IsSM {
		return mgmt.ErrMethodTaken
	}
	for i, class := range []mad.Class{mad.LIDRouted, mad.DirectedRoute} {
		r := mgmt.Registration{Class: class, Version: class.Version(), Methods: []mad.Method{mad.Get, mad.Set, mad.Trap}}
		c, err := m.Port.Register(r, m.receive)
		if m.clients[i] = c; err != nil {
			m.closeClients()
			return err
		}
	}
	if m.Port.Switch == nil { // A switch sends a trap, even to itself.
		m.Port.LinkChanged = func() { m.suspect(m.Own) }
	}
	if m.Installed {
		m.Port.IsSM = true
		m.become(mad.Master)
		m.scheduleSweep()
		return nil
	}
	m.host.SetIsSM(m.Port.ID, true)
	m.become(mad.Discovering)
	return nil
}

// Stop ends the manager for good. The subnet stays as it is.
func (m *Manager) Stop() {
	m.become(mad.NotActive)
	m.closeClients()
	m.Port.LinkChanged = nil
	m.host.SetIsSM(m.Port.ID, false)
}

func (m *Manager) closeClients() {
	for _, c := range m.clients {
		if c != nil {
			c.Close()
		}
	}
}

// Info returns the manager's SMInfo, without its key.
func (m *Manager) Info() mad.SMInfo {
	return mad.SMInfo{GUID: m.Port.GUID, Activity: m.activity, Priority: m.Priority, State: m.state}
}

// Remotes returns the other managers.
func (m *Manager) Remotes() []Remote { return m.remotes }

// Current returns the routes that are in force.
func (m *Manager) Current() *routing.Routes { return m.current }

func (m *Manager) clock() *event.Clock { return m.Port.Network().Clock }

func (m *Manager) after(d time.Duration, t *event.Timer) { m.clock().Start(t, d) }

// receive takes what the port's agent leaves to a manager.
func (m *Manager) receive(d *mgmt.Datagram) {
	switch {
	case d.Method() == mad.Trap && d.AttrID() == mad.AttrNotice:
		m.receiveTrap(d)
	case d.AttrID() == mad.AttrSMInfo && d.Method() != mad.Trap:
		m.receiveSMInfo(d)
	}
}

// receiveTrap looks again at whatever has changed. A standby leaves the trap to be repeated to the master.
func (m *Manager) receiveTrap(d *mgmt.Datagram) {
	if m.state != mad.Master {
		return
	}
	n := mad.Decode[mad.Notice](d.Data())
	d.SetKey(m.MKey)
	m.Port.Answer(d, mad.OK)
	issuer := m.PortWithLID(n.Issuer)
	if n.Generic && (n.Trap == mad.LinkChanged || n.Trap == mad.CapabilitiesChanged) {
		m.suspect(issuer)
	}
	if issuer != nil {
		m.notify(n, issuer)
	}
}

func (m *Manager) notify(n mad.Notice, issuer *Port) {
	if m.Observer != nil {
		m.Observer.Noticed(n, issuer.GID())
	}
}

// suspect has a port read again, or all of a switch's, or all there are if it is nil.
func (m *Manager) suspect(p *Port) {
	switch {
	case m.state != mad.Master:
	case p == nil:
		m.request(everything)
	default:
		p.stale = true
		m.request(changes)
	}
}
