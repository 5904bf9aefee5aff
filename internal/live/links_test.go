package live

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func TestMessageSurvivesTheLossOfItsUplink(t *testing.T) {
	e := startSmall(t, Options{})
	a, b := connect(e, manyBudgets)
	for i := range a.memory {
		a.memory[i] = byte(i % 251)
	}

	e.Lock() // Nothing else moves the message meanwhile, so the cable is pulled in the middle of it.
	a.sends.Post(&adapter.SendWR{Op: adapter.OpWrite, RKey: b.mr.RKey(), SGEs: []adapter.SGE{{Length: manyBudgets, Key: a.mr.LKey()}}})
	must(0, a.qp.Doorbell())
	leaf := must(e.Description.Find("leaf0")).Node
	uplink := e.Net.Port(topology.Port{Node: leaf, Num: e.Net.Switch(leaf).Table[b.lid]})
	for uplink.Sent.Bytes < manyBudgets/4 {
		if !e.Net.Clock.Step() {
			t.Fatal("the uplink does not carry the message")
		}
	}
	must(0, e.ChangeCables([]*topology.Link{uplink.Link}, fabric.Unplug))
	e.Unlock()

	a.expect(t, adapter.Success)
	e.Lock()
	defer e.Unlock()
	if !bytes.Equal(a.memory, b.memory) || uplink.Sent.Bytes > manyBudgets/2 {
		t.Errorf("the message arrived changed, or %d bytes took the lost link", uplink.Sent.Bytes)
	}
}

// changeStepwise stops at the first moment at which SetCables could return. On a small fabric one budget runs far beyond that.
func changeStepwise(e *Engine, links []*topology.Link, change fabric.CableChange) {
	e.mu.Lock()
	defer e.mu.Unlock()
	must(0, e.ChangeCables(links, change))
	for pending, more := e.Settling(), true; more && pending(); {
		more = e.Net.Clock.Step()
	}
}

// Two links never part these fabrics' switches. The long cables outlast any fixed time to settle.
func TestCablesAreInEffectOnReturn(t *testing.T) {
	fabrics := []string{"small", "small,latency=2ms", "fattree:hosts=54,radix=6", "torus:dims=3x3"}
	changes := []fabric.CableChange{fabric.Unplug, fabric.Degrade(0, 1)}
	rapid.Check(t, func(t *rapid.T) {
		way := rapid.SampledFrom([]fabric.BringUp{fabric.ByMADs, fabric.Directly}).Draw(t, "bring-up")
		desc := must(topology.Load(rapid.SampledFrom(fabrics).Draw(t, "fabric")))
		e := must(Start(desc, Options{Management: fabric.Management{BringUp: way}}))
		defer func() { must(0, e.Stop()) }()
		var trunks []*topology.Link
		for i, l := range desc.Links {
			if e.Net.Switch(l.A.Node) != nil && e.Net.Switch(l.B.Node) != nil {
				trunks = append(trunks, &desc.Links[i])
			}
		}
		links := rapid.SliceOfN(rapid.SampledFrom(trunks), 1, 2).Draw(t, "links")
		for _, change := range []fabric.CableChange{changes[rapid.IntRange(0, 1).Draw(t, "change")], fabric.Restore} {
			if rapid.Bool().Draw(t, "stepwise") {
				changeStepwise(e, links, change)
			} else {
				must(0, e.SetCables(links, change))
			}
			e.mu.Lock() // Unlock would run whatever was left undone.
			for _, l := range desc.Links {
				if state := e.Net.Port(l.A).State(); (state == wire.PortActive) == e.Agents.Cable(l.A).Unplugged {
					t.Errorf("%s is %v", desc.PortName(l.A), state)
				}
			}
			for _, from := range e.Hosts {
				for _, to := range e.Hosts {
					if _, arrives := from.Devices[0].Ports[0].Trace(nil, to.Devices[0].Ports[0].LID); !arrives && from.Name != to.Name {
						t.Errorf("%s does not reach %s", from.Name, to.Name)
					}
				}
			}
			e.mu.Unlock()
		}
	})
}

func TestCablesChangeUnderEndlessTraffic(t *testing.T) {
	e := startSmall(t, Options{Management: fabric.Management{Options: sm.Options{Sweep: 10 * time.Millisecond}}})
	s := startStream(e)
	for _, change := range []fabric.CableChange{fabric.Degrade(0, 0), fabric.Restore} {
		must(0, e.SetCables(must(e.FindLinks("host2")), change))
		s.expectProgress(t)
	}
}

func TestAWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, ended := startSmall(t, Options{}), make(chan error)
		wait := func() {
			e.Lock()
			defer e.Unlock()
			ended <- e.await(sweepLimit, func() bool { return true })
		}
		go wait()
		if err := <-ended; !errors.Is(err, ErrUnsettled) {
			t.Errorf("at its limit: %v", err)
		}

		go wait()
		synctest.Wait()
		must(0, e.Stop()) // It also shows that a waiter does not hold the lock.
		if err := <-ended; !errors.Is(err, ErrStopped) {
			t.Errorf("when the fabric stops: %v", err)
		}
	})
}

func TestAManagerWithoutTheMKeyIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, protection := range []mad.Protection{0, 2} {
			keyed := sm.Options{MKey: 7, Protection: protection}
			e := startSmall(t, Options{Management: fabric.Management{Options: keyed}})
			must(0, e.StopManager())
			if err := e.StartManager(nil); err != nil {
				t.Errorf("with its last options: %v", err)
			}
			must(0, e.StopManager())
			if err := e.StartManager(&sm.Options{}); !errors.Is(err, ErrUnsettled) {
				t.Errorf("without the key, at protection %d: %v", protection, err)
			}
		}
	})
}

func TestProgramManagers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keyed := sm.Options{MKey: 7, Protection: 2, Priority: 9}
		e := startSmall(t, Options{Management: fabric.Management{Options: keyed}})
		e.Lock()
		defer e.Unlock()
		port := func(host string) *mgmt.Port { return e.Plane.Port(must(e.Description.Find(host))) }
		keyed.Priority = 4
		must(0, sm.New(port("host2"), e.Agents, sm.Plan{Fabric: e.Description, Routes: e.Routes}, keyed).Start())
		must(0, e.await(sweepLimit, e.Settling()))
		frozen := mgmt.Registration{Class: mad.DirectedRoute, Version: 1, Methods: []mad.Method{mad.Get}}
		must(port("host5").Register(frozen, func(*mgmt.Datagram) {}))
		port("host5").IsSM = true

		var got []ProgramManager
		for _, m := range e.ProgramManagers() {
			got = append(got, ProgramManager{m.Port, mad.SMInfo{State: m.State, Priority: m.Priority}, m.Answered})
		}
		want := []ProgramManager{{port("host2"), mad.SMInfo{State: mad.Standby, Priority: 4}, true}, {port("host5"), mad.SMInfo{State: mad.Standby}, false}}
		if !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
