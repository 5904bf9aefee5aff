package sm

import (
	"time"

	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/topology"
)

// sender keeps a window of a sweep's SMPs under way.
type sender struct {
	// tasks each send the SMPs of one node or port, so that few exist at a time.
	tasks       fifo.Queue[func()]
	outstanding int
	activity    uint32 // SMPs that have been sent

	smp  [mad.Size]byte
	path [mad.MaxHops + 1]topology.PortNum
}

const window = 64

var smpPatience = mgmt.Patience{Timeout: 100 * time.Millisecond, Retries: 2}

// target is where an SMP goes: to an end port, or if beyond is not zero, out of that port of its node.
type target struct {
	*Port
	beyond topology.PortNum
}

// prepare returns an SMP for a target. It is valid until the next is prepared.
func (m *Manager) prepare(to target, method mad.Method, id mad.AttrID, modifier mad.Modifier) mad.MAD {
	smp, path := mad.MAD(m.smp[:]), m.path[:0]
	smp.Init(mad.DirectedRoute, method, id, modifier)
	m.activity++
	smp.SetTID(mad.TID(m.activity))
	smp.SetKey(m.MKey)
	if to.Port != nil {
		path = to.End().path(path)
	}
	if to.beyond != 0 {
		path = append(path, to.beyond)
	}
	mad.Route(smp).Direct(path)
	return smp
}

// exchange sends an SMP, and calls done with the attribute that comes back, or with nil.
func (m *Manager) exchange(smp mad.MAD, done func(data []byte)) {
	err := m.clients[1].Request(mgmt.Address{}, smp, smpPatience, func(d *mgmt.Datagram) {
		if d == nil || d.Status() != mad.OK {
			done(nil)
		} else {
			done(d.Data())
		}
	})
	if err != nil {
		panic(err) // It is whole, and has a TID of its own.
	}
}

// Read gets an attribute from an end port's node, apart from any sweep. Done gets its bytes, or nil.
// It is not called if the manager ceases to be master first.
func (m *Manager) Read(p *Port, id mad.AttrID, modifier mad.Modifier, done func(data []byte)) {
	m.exchange(m.prepare(target{Port: p}, mad.Get, id, modifier), done)
}

// send is exchange as part of a sweep, which waits for it.
func (m *Manager) send(to target, smp mad.MAD, done func(data []byte)) {
	m.outstanding++
	m.exchange(smp, func(data []byte) {
		if m.outstanding--; data == nil {
			m.fail(to)
		}
		done(data)
		m.proceed()
	})
}

// get reads an attribute. Take is not called if that fails.
func get[T any](m *Manager, to target, id mad.AttrID, modifier mad.Modifier, take func(T)) {
	m.send(to, m.prepare(to, mad.Get, id, modifier), func(data []byte) {
		if data != nil {
			take(mad.Decode[T](data))
		}
	})
}

// set sends an attribute. Done, which may be nil, gets it as it then stands, or nil if that fails.
func set[T any](m *Manager, p *Port, id mad.AttrID, modifier mad.Modifier, value T, done func(*T)) {
	smp := m.prepare(target{Port: p}, mad.Set, id, modifier)
	mad.Encode(smp.Data(), &value)
	m.send(target{Port: p}, smp, func(data []byte) {
		switch {
		case done == nil:
		case data == nil:
			done(nil)
		default:
			done(new(mad.Decode[T](data)))
		}
	})
}
