package sm_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// islands has two subnets with switches, one without, an adapter in two of them, and a port with no cable.
const islands = `version: 1
hosts: [a, b, c, d, e, {name: both, adapters: [{ports: 3}]}]
switches: [left, right]
links: [a -- left, b -- left, c -- right, "both:1 -- left", "both:2 -- right", d -- e]
`

// state reads every attribute that a manager sets, from every node.
func state(b *mgmttest.Bench) (lines []string) {
	for id, node := range b.Description.Nodes {
		read := func(num topology.PortNum, attr mad.AttrID, modifier mad.Modifier) {
			at := b.Plane.Port(topology.Port{Node: topology.NodeID(id), Num: num})
			lines = append(lines, fmt.Sprintf("%s, attribute %#x, modifier %#x: %x", node.Name, attr, modifier, mgmttest.Get[[64]byte](b, at, attr, modifier)))
		}
		for num := topology.PortNum(1); num <= node.Ports; num++ {
			read(num, mad.AttrPortInfo, mad.Modifier(num))
			read(num, mad.AttrPKeyTable, mad.PortBlock(num, 0))
			read(num, mad.AttrVLArbitration, mad.LowPriority.Of(num))
			for in := range node.Ports + 1 {
				read(num, mad.AttrSLToVL, mad.PortPair(in, num))
			}
		}
		if node.Kind == topology.Switch {
			read(0, mad.AttrPortInfo, 0)
			read(0, mad.AttrSwitchInfo, 0)
			read(0, mad.AttrMulticastTable, 0)
			for block := range b.Routes.LIDs.Last()/64 + 2 {
				read(0, mad.AttrLinearTable, mad.Modifier(block))
			}
		}
	}
	return lines
}

func sameState(t *testing.T, a, b *mgmttest.Bench) {
	t.Helper()
	wantState(t, a, state(b))
}

func wantState(t rapid.TB, b *mgmttest.Bench, want []string) {
	t.Helper()
	got := state(b)
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("the states differ:\n%s\n%s", got[i], want[i])
		}
	}
}

func TestBothWaysGiveTheSameState(t *testing.T) {
	for name, c := range map[string]struct {
		spec    string
		routing fabric.Routing
	}{
		"two tiers":   {spec: "small"},
		"three tiers": {spec: "fattree:radix=6,tiers=3"},
		"LMC":         {"small", fabric.Routing{Options: routing.Options{LMC: 2}}},
		"damaged":     {"small", fabric.Routing{Without: []string{"leaf0:5", "host3"}}},
		"torus":       {spec: "torus:dims=4x4"},
		"dragonfly":   {spec: "dragonfly:groups=5,switches=2,hosts=20"},
		"no switch":   {spec: "direct"},
		"islands":     {spec: islands},
	} {
		t.Run(name, func(t *testing.T) {
			byMADs := mgmttest.StartRouted(t, c.spec, c.routing, fabric.Management{BringUp: fabric.ByMADs})
			direct := mgmttest.StartRouted(t, c.spec, c.routing, fabric.Management{BringUp: fabric.Directly})
			if byMADs.Managers[0].Installed || byMADs.Managers[0].Info().Activity == 0 || direct.Managers[0].Info().Activity != 0 {
				t.Fatal("the two were not brought up in different ways")
			}
			sameState(t, byMADs, direct)

			for _, b := range []*mgmttest.Bench{byMADs, direct} {
				b.Agents.SetCable(b.Description.Links[len(b.Description.Links)-1].A, agent.Cable{Unplugged: true})
				b.Settle()
			}
			sameState(t, byMADs, direct)
		})
	}
}

func TestWithoutAManagerPortsAreInitializing(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{None: true})
	if p := b.End("host7"); p.State() != wire.PortInitializing || p.LID != 0 || p.SMLID != 0 {
		t.Errorf("host7 is %v with LID %d", p.State(), p.LID)
	}
	if err := b.StartManagers(sm.Options{}); err != nil {
		t.Fatal(err)
	}
	b.Settle()
	sameState(t, b, mgmttest.Start(t, "small", fabric.Management{}))
}

func TestARingBeyondTheReachOfSMPsIsInstalled(t *testing.T) {
	b := mgmttest.Start(t, "torus:dims=140", fabric.Management{})
	b.Agents.SetCable(b.Find("host1"), agent.Cable{Unplugged: true})
	b.Settle()
	if route, ok := b.End("host0").Trace(nil, b.End("host69").LID); !ok || b.End("host69").State() != wire.PortActive {
		t.Errorf("host69 is %v, and the route to it has %d links", b.End("host69").State(), len(route))
	}
}

// Links come and go at any moment, also in the middle of a sweep.
func TestTablesEndAsIfTheLostLinksHadNeverBeen(t *testing.T) {
	const spec = "fattree:radix=4,tiers=3"
	rapid.Check(t, func(r *rapid.T) {
		b := mgmttest.Start(t, spec, fabric.Management{BringUp: rapid.SampledFrom([]fabric.BringUp{fabric.ByMADs, fabric.Directly}).Draw(r, "bring-up")})
		links := b.Description.Links
		for range rapid.IntRange(1, 6).Draw(r, "changes") {
			end := links[rapid.IntRange(0, len(links)-1).Draw(r, "link")].A
			b.Agents.SetCable(end, agent.Cable{Unplugged: rapid.Bool().Draw(r, "unplugged")})
			b.Net.Clock.Run(rapid.IntRange(0, 2000).Draw(r, "events"))
		}
		b.Wait(10 * time.Second)

		var lost []string
		for _, l := range links {
			if b.Agents.Cable(l.A).Unplugged {
				lost = append(lost, b.Description.PortName(l.A))
			}
		}
		_, want, err := fabric.Routing{Without: lost}.Apply(b.Description)
		if err != nil {
			r.Fatal(err)
		}
		m := b.Managers[0]
		m.WhenReady(func() {})
		b.Settle()
		reached := slices.Collect(m.EndPorts())
		for _, p := range reached {
			for _, other := range reached {
				if from := b.Plane.Port(p.ID()); from.Switch == nil && other.Num != 0 && p != other {
					if _, ok := from.Trace(nil, other.Info.LID); !ok || from.State() != wire.PortActive {
						r.Fatalf("without %v, %v does not reach %v", lost, p.ID(), other.ID())
					}
				}
			}
		}
		if len(reached) < len(b.Description.Nodes) {
			return // The manager cannot see a link that is lost behind another.
		}
		for n := range m.Switches() {
			if !slices.Equal(b.Net.Switch(n.ID).Table, want.Tables[n.ID]) {
				r.Fatalf("without %v, switch %d has %v, want %v", lost, n.ID, b.Net.Switch(n.ID).Table, want.Tables[n.ID])
			}
		}
		for _, l := range links {
			if p := b.Net.Port(l.A); p.State() != wire.PortActive && !b.Agents.Cable(l.A).Unplugged {
				r.Fatalf("%v is %v", l.A, p.State())
			}
		}
	})
}

func BenchmarkBringUp(b *testing.B) {
	for _, hosts := range []int{2048, 8192} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			for b.Loop() {
				m := mgmttest.Start(b, fmt.Sprint("fattree:hosts=", hosts), fabric.Management{BringUp: fabric.ByMADs}).Managers[0]
				b.ReportMetric(float64(m.Info().Activity), "SMPs")
			}
		})
	}
}

func BenchmarkRepair(b *testing.B) {
	for _, hosts := range []int{2048, 8192} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			f := mgmttest.Start(b, fmt.Sprint("fattree:hosts=", hosts), fabric.Management{BringUp: fabric.ByMADs})
			for b.Loop() {
				f.Agents.SetCable(f.Find("leaf1:40"), agent.Cable{Unplugged: true})
				f.Settle()
				b.StopTimer()
				f.Agents.SetCable(f.Find("leaf1:40"), agent.Cable{})
				f.Settle()
				b.StartTimer()
			}
		})
	}
}
