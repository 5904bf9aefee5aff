package sm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/mgmt/partition"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// copies follows the multicast tables from a port, and counts what reaches each adapter.
func copies(b *mgmttest.Bench, out *network.Port, lid wire.LID, hops int, got map[topology.Port]int) {
	if out.State() != wire.PortActive || hops == 0 {
		return
	}
	in, group := out.Peer(), int(lid-wire.FirstMulticastLID)
	sw := b.Net.Switch(in.ID.Node)
	if sw == nil {
		got[in.ID]++
		return
	}
	for i := range b.Net.Ports(sw.ID) {
		if num := topology.PortNum(i + 1); num != in.ID.Num && group < len(sw.Groups) && sw.Groups[group].Has(num) {
			copies(b, sw.Port(num), lid, hops-1, got)
		}
	}
}

// From the manager's first SMP on, links come and go, SMPs are lost and groups change.
func TestASubnetThatHealsEndsAsOneThatNeverFailed(t *testing.T) {
	type subnet struct {
		spec string
		seat topology.Kind
		key  mad.Key
	}
	start := func(b *mgmttest.Bench, c subnet) *sm.Manager {
		at := slices.IndexFunc(b.Description.Nodes, func(n topology.Node) bool { return n.Kind == c.seat })
		m := sm.New(b.Plane.Port(topology.Port{Node: topology.NodeID(at), Num: 1}), b.Agents, sm.Plan{Fabric: b.Description, Routes: b.Routes}, sm.Options{MKey: c.key})
		if err := m.Start(); err != nil {
			t.Fatal(err)
		}
		b.Key = c.key
		return m
	}
	const tree, rings = "fattree:hosts=6,radix=4", "torus:dims=5x2,radix=6" // The rings need lanes.
	cases := []subnet{{tree, topology.Switch, 7}, {tree, topology.Adapter, 0}, {rings, topology.Switch, 0}, {rings, topology.Adapter, 7}}
	want := map[subnet][]string{}
	for _, c := range cases {
		b := mgmttest.Start(t, c.spec, fabric.Management{None: true})
		start(b, c)
		b.Wait(time.Second)
		want[c] = state(b)
	}
	rapid.Check(t, func(r *rapid.T) {
		c := rapid.SampledFrom(cases).Draw(r, "subnet")
		b := mgmttest.Start(t, c.spec, fabric.Management{None: true})
		anyLink := rapid.Map(rapid.SampledFrom(b.Description.Links), func(l topology.Link) topology.Port { return l.A })
		late, lossy := anyLink.Draw(r, "late"), b.Net.Port(anyLink.Draw(r, "lossy"))
		b.Agents.SetCable(late, agent.Cable{Unplugged: true})
		if rapid.Bool().Draw(r, "takes over") { // The traps go to a manager that is gone.
			first := startOn(b, "host3", b.Routes, sm.Options{MKey: c.key})
			b.Wait(time.Second)
			first.Stop()
		}
		lossy.Impair(&network.Impairment{Lose: rapid.SampledFrom([]float64{0, 0.1, 0.6}).Draw(r, "loss")})
		m, groups := start(b, c), map[wire.LID][]sm.Member{}
		for range rapid.IntRange(0, 6).Draw(r, "changes") {
			b.Net.Clock.Run(rapid.IntRange(0, 1500).Draw(r, "events"))
			if rapid.Bool().Draw(r, "a link") {
				b.Agents.SetCable(anyLink.Draw(r, "link"), agent.Cable{Unplugged: rapid.Bool().Draw(r, "unplugged")})
			} else if m.Info().State == mad.Master {
				lid := wire.FirstMulticastLID + wire.LID(rapid.IntRange(1, 2).Draw(r, "group")*40)
				groups[lid] = nil
				for p := range m.EndPorts() {
					if p.Num != 0 && rapid.Bool().Draw(r, "member") {
						groups[lid] = append(groups[lid], sm.Member{Port: p})
					}
				}
				m.SetGroup(lid, groups[lid])
			}
		}
		b.Net.Clock.Run(rapid.IntRange(0, 1500).Draw(r, "events"))
		for _, l := range b.Description.Links {
			if b.Agents.Cable(l.A).Unplugged {
				b.Agents.SetCable(l.A, agent.Cable{})
			}
		}
		b.Wait(time.Second)
		if lossy.Impair(nil); !b.Net.Clock.Run(1_000_000) || m.Failed() {
			r.Fatal("the manager does not come to rest")
		}

		wantState(r, b, want[c])
		for p := range m.EndPorts() {
			if p.Node.Description == (mad.NodeDescription{}) {
				r.Fatalf("%v has no description", p.ID())
			}
		}
		for lid, members := range groups {
			for _, from := range members {
				got := map[topology.Port]int{}
				copies(b, b.Net.Port(from.Port.ID()), lid, 12, got)
				if len(got) != len(members)-1 || slices.ContainsFunc(members, func(to sm.Member) bool { return to != from && got[to.Port.ID()] != 1 }) {
					r.Fatalf("in group %#x of %d, %v reaches %v", lid, len(members), from.Port.ID(), got)
				}
			}
		}
	})
}

func TestAChangeOfGroupsPutsOffNoPeriodicSweep(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{Options: sm.Options{Sweep: 10 * time.Second}})
	b.Net.Clock.RunWhile(func() bool { return !b.Sweeping() })
	b.Managers[0].SetGroup(wire.FirstMulticastLID+9, nil)
	if b.Net.Clock.Run(100_000) {
		t.Error("the sweeps have ended")
	}
}

// The administration drops a port that it cannot reach from its groups, even if the port's own link stays up.
func TestAPortThatWasCutOffIsAskedToRegisterAgain(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{})
	asked := map[string]int{}
	for _, h := range b.Hosts {
		h.Devices[0].Watch(func(e adapter.Event, _ topology.PortNum) {
			if e == adapter.EventReregister {
				asked[h.Name]++
			}
		})
	}
	for _, cable := range []agent.Cable{{Unplugged: true}, {}} {
		for _, port := range []string{"leaf1:5", "leaf1:6", "leaf1:7", "leaf1:8"} {
			b.Agents.SetCable(b.Find(port), cable)
		}
		b.Wait(10 * time.Second)
	}
	if asked["host7"] != 1 || asked["host0"] != 0 {
		t.Errorf("these were asked: %v", asked)
	}
}

// loseAll has a port lose the SMPs of one attribute that its switch sends for the manager, until the test ends that.
func loseAll(b *mgmttest.Bench, at *network.Port, id mad.AttrID) (end func()) {
	b.Net.Tap = func(pkt *wire.Packet) {
		if at.Impair(nil); mad.MAD(pkt.Payload).AttrID() == id {
			at.Impair(&network.Impairment{Lose: 1})
		}
	}
	return func() { b.Net.Tap = nil; at.Impair(nil) }
}

func TestAPortIsNotActiveBeforeItHasItsPartitions(t *testing.T) {
	table, err := partition.Read("partitions.conf", strings.NewReader("Default=0x7fff: ALL=limited, SELF=full;\n"))
	if err != nil {
		t.Fatal(err)
	}
	b := mgmttest.Start(t, "small", fabric.Management{None: true, Partitions: table})
	host := b.End("host1")
	end := loseAll(b, host.Peer(), mad.AttrPKeyTable)
	if err := b.StartManagers(sm.Options{}); err != nil {
		t.Fatal(err)
	}
	if b.Wait(5 * time.Second); host.State() == wire.PortActive || b.End("host2").State() != wire.PortActive {
		t.Errorf("host1 is %v with P_Keys %x, and host2 %v", host.State(), host.PKeys, b.End("host2").State())
	}
	end()
	if b.Wait(time.Minute); host.State() != wire.PortActive || host.PKey(0) != 0x7fff {
		t.Errorf("in the end it is %v with P_Keys %x", host.State(), host.PKeys)
	}
}

func TestAManagerThatDidNotAnswerIsAskedAgain(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{})
	end := loseAll(b, b.End("host1").Peer(), mad.AttrSMInfo)
	other := startOn(b, "host1", b.Routes, sm.Options{Priority: 9})
	b.Wait(5 * time.Second)
	end()
	b.Wait(2 * time.Minute)
	expectMaster(b, other, b.Managers[0])
}

func TestAManagerThatIsLockedOutWaitsForTheLease(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{None: true})
	own := b.End("host0")
	info := mgmttest.Get[mad.PortInfo](b, own, mad.AttrPortInfo, 0)
	info.State, info.Physical, info.MKey, info.MKeyProtection, info.MKeyLease = 0, 0, 5, mad.RefuseGet, 2
	mgmttest.Set(b, own, mad.AttrPortInfo, 0, info)
	m := startOn(b, "host0", b.Routes, sm.Options{})
	if b.Wait(time.Minute); m.Info().State != mad.Master {
		t.Errorf("it is %v", m.Info().State)
	}
}

func TestGivenTablesMayBeShortOrMissing(t *testing.T) {
	whole := mgmttest.Start(t, "small", fabric.Management{})
	rapid.Check(t, func(r *rapid.T) {
		tables := slices.Clone(whole.Routes.Tables)
		for id, table := range tables {
			if tables[id] = table[:rapid.IntRange(0, len(table)).Draw(r, "length")]; len(tables[id]) == 0 {
				tables[id] = nil
			}
		}
		given := fabric.Routing{Given: &fabric.GivenTables{Engine: routing.FatTree, Tables: tables}}
		b := mgmttest.StartRouted(t, "small", given, fabric.Management{BringUp: rapid.SampledFrom([]fabric.BringUp{fabric.ByMADs, fabric.Directly}).Draw(r, "bring-up")})
		b.Agents.SetCable(b.Find("leaf0:5"), agent.Cable{Unplugged: true})
		if !b.Net.Clock.Run(1_000_000) || b.Managers[0].Failed() || b.End("host7").State() != wire.PortActive {
			r.Fatalf("host7 is %v, and the manager has not finished", b.End("host7").State())
		}
	})
}

func TestAnSMPThatIsSentAgainUndoesNoLaterOne(t *testing.T) {
	const spec = "dragonfly:groups=3,switches=2,hosts=6,radix=6" // Its lanes depend on the input port.
	b, seen := mgmttest.Start(t, spec, fabric.Management{None: true}), map[mad.TID]bool{}
	if err := b.StartManagers(sm.Options{}); err != nil {
		t.Fatal(err)
	}
	links := b.Net.Ports(b.Managers[0].Port.ID.Node)
	b.Net.Tap = func(pkt *wire.Packet) {
		var loss *network.Impairment
		if m := mad.MAD(pkt.Payload); m.AttrID() == mad.AttrSLToVL && m.Modifier()&mad.AllInputs != 0 && !seen[m.TID()] {
			loss, seen[m.TID()] = &network.Impairment{Lose: 1}, true
		}
		for i := range links {
			links[i].Impair(loss)
		}
	}
	b.Wait(time.Minute)
	sameState(t, b, mgmttest.Start(t, spec, fabric.Management{}))
}

func TestManagersAgreeOnceTheSubnetHeals(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		b := mgmttest.Start(t, "fattree:hosts=6,radix=4", fabric.Management{None: true})
		anyLink := rapid.Map(rapid.SampledFrom(b.Description.Links), func(l topology.Link) topology.Port { return l.A })
		lossy := b.Net.Port(anyLink.Draw(r, "lossy"))
		lossy.Impair(&network.Impairment{Lose: rapid.SampledFrom([]float64{0, 0.1, 0.6}).Draw(r, "loss")})
		hosts, managers := []string{"host1", "host2", "host5"}, make([]*sm.Manager, 3)
		for _, i := range rapid.Permutation([]int{0, 1, 2}).Draw(r, "order") {
			managers[i] = startOn(b, hosts[i], b.Routes, sm.Options{Priority: mad.Priority(i)})
			b.Net.Clock.Run(rapid.IntRange(0, 3000).Draw(r, "events"))
			b.Agents.SetCable(anyLink.Draw(r, "link"), agent.Cable{Unplugged: rapid.Bool().Draw(r, "unplugged")})
			b.Wait(time.Duration(rapid.IntRange(0, 3).Draw(r, "seconds")) * time.Second)
		}
		lossy.Impair(nil)
		for _, l := range b.Description.Links {
			if b.Agents.Cable(l.A).Unplugged {
				b.Agents.SetCable(l.A, agent.Cable{})
			}
		}
		b.Wait(2 * time.Minute)
		for i, want := range []mad.SMState{mad.Standby, mad.Standby, mad.Master} {
			if state := managers[i].Info().State; state != want {
				r.Fatalf("the manager on %s is %v", hosts[i], state)
			}
		}
		master := managers[2].Port
		for _, h := range b.Hosts {
			p := b.End(h.Name)
			if _, arrives := p.Trace(nil, master.LID); !arrives || p.State() != wire.PortActive || p.SMLID != master.LID {
				r.Fatalf("%s is %v, with its manager at LID %d rather than %d", h.Name, p.State(), p.SMLID, master.LID)
			}
		}
	})
}
