// Package mgmttest is a managed fabric in virtual time, for the tests of the management plane.
package mgmttest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/topology"
)

// Bench is a fabric, and the test that it fails.
type Bench struct {
	*fabric.Fabric
	T       testing.TB
	Key     mad.Key // that [Do] gives
	lastTID mad.TID
}

// Start brings up a preset, or a description in YAML.
func Start(t testing.TB, spec string, m fabric.Management) *Bench {
	t.Helper()
	return StartRouted(t, spec, fabric.Routing{}, m)
}

// StartRouted is [Start] with a choice of routing.
func StartRouted(t testing.TB, spec string, r fabric.Routing, m fabric.Management) *Bench {
	t.Helper()
	desc, err := topology.Load(spec)
	if strings.HasPrefix(spec, "version:") {
		desc, err = topology.Read("fabric.yaml", strings.NewReader(spec))
	}
	if err != nil {
		t.Fatal(err)
	}
	f, err := fabric.New(desc, fabric.Options{Clock: event.NewClock(), Routing: r, Management: &m})
	if err != nil {
		t.Fatal(err)
	}
	return &Bench{Fabric: f, T: t}
}

// Find returns the port that a name stands for.
func (b *Bench) Find(name string) topology.Port {
	b.T.Helper()
	p, err := b.Description.Find(name)
	if err != nil {
		b.T.Fatal(err)
	}
	return p
}

// End returns the end port of a host or a switch.
func (b *Bench) End(name string) *mgmt.Port { return b.Plane.Port(b.Find(name)) }

// Wait lets time pass.
func (b *Bench) Wait(d time.Duration) {
	over := false
	b.Net.Clock.At(b.Net.Clock.Now()+event.Span(d), event.Func(func() { over = true }))
	b.Net.Clock.RunWhile(func() bool { return !over })
}

// Settle runs the fabric until the manager has dealt with what has just been done.
func (b *Bench) Settle() { b.Net.Clock.RunWhile(b.Settling()) }

// Ask sends a request from a port, and returns the response, or nil if none comes.
func (b *Bench) Ask(from *mgmt.Port, to mgmt.Address, request mad.MAD) (response mad.MAD) {
	b.T.Helper()
	c, err := from.Register(mgmt.Registration{RMPP: true}, nil)
	done := false
	if b.lastTID++; err == nil {
		defer c.Close()
		request.SetTID(b.lastTID)
		err = c.Request(to, request, mgmt.Patience{Timeout: 5 * time.Second}, func(d *mgmt.Datagram) {
			if done = true; d != nil {
				response = slices.Clone(d.MAD)
			}
		})
	}
	if err != nil {
		b.T.Fatal(err)
	}
	b.Net.Clock.RunWhile(func() bool { return !done })
	return response
}

// To returns the address of a port's QP1. An SMP takes only the LID from it.
func To(p *mgmt.Port) mgmt.Address {
	return mgmt.Address{LID: p.LID, QPN: 1, QKey: mad.GeneralQKey}
}

// Request returns one with an attribute.
func Request[T any](class mad.Class, method mad.Method, id mad.AttrID, modifier mad.Modifier, attribute T) mad.MAD {
	m := mad.New(class, method, id, modifier)
	mad.Encode(m.Data(), &attribute)
	return m
}

// Do has an end port ask itself, and returns the attribute of the response, which must be good.
func Do[T any](b *Bench, at *mgmt.Port, class mad.Class, method mad.Method, id mad.AttrID, modifier mad.Modifier, attribute T) T {
	b.T.Helper()
	m := Request(class, method, id, modifier, attribute)
	if class == mad.DirectedRoute {
		m.SetKey(b.Key)
		mad.Route(m).Direct(nil)
	}
	response := b.Ask(at, To(at), m)
	if response == nil || response.Status() != mad.OK {
		b.T.Fatalf("%s, class %#x, attribute %#x, modifier %#x: got %x", b.Description.PortName(at.ID), class, id, modifier, response)
	}
	return mad.Decode[T](response.Data())
}

// Get reads an attribute of subnet management at a node.
func Get[T any](b *Bench, at *mgmt.Port, id mad.AttrID, modifier mad.Modifier) (attribute T) {
	b.T.Helper()
	return Do(b, at, mad.DirectedRoute, mad.Get, id, modifier, attribute)
}

// Set writes one, and returns it as it then stands.
func Set[T any](b *Bench, at *mgmt.Port, id mad.AttrID, modifier mad.Modifier, attribute T) T {
	b.T.Helper()
	return Do(b, at, mad.DirectedRoute, mad.Set, id, modifier, attribute)
}
