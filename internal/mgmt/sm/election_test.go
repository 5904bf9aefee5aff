package sm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/mgmt/partition"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
)

func startOn(b *mgmttest.Bench, host string, routes *routing.Routes, opts sm.Options) *sm.Manager {
	b.T.Helper()
	m := sm.New(b.End(host), b.Agents, sm.Plan{Fabric: b.Description, Routes: routes}, opts)
	if err := m.Start(); err != nil {
		b.T.Fatal(err)
	}
	return m
}

// expectMaster checks that one manager runs the whole subnet, and that the others stand by.
func expectMaster(b *mgmttest.Bench, master *sm.Manager, others ...*sm.Manager) {
	b.T.Helper()
	if state := master.Info().State; state != mad.Master {
		b.T.Fatalf("the one that should be master is %v", state)
	}
	for _, m := range others {
		if state := m.Info().State; state != mad.Standby {
			b.T.Errorf("another is %v", state)
		}
	}
	for _, h := range b.Hosts {
		p := b.End(h.Name)
		if _, arrives := p.Trace(nil, b.End("host0").LID); p.State() != wire.PortActive || p.SMLID != master.Port.LID || !arrives {
			b.T.Errorf("%s is %v, with its manager at LID %d rather than %d", h.Name, p.State(), p.SMLID, master.Port.LID)
		}
	}
}

func TestTheHighestPriorityIsHandedTheSubnet(t *testing.T) {
	for _, way := range []fabric.BringUp{fabric.ByMADs, fabric.Directly} {
		b := mgmttest.Start(t, "small", fabric.Management{Options: sm.Options{Priority: 5}, BringUp: way})
		first, lower := b.Managers[0], startOn(b, "host1", b.Routes, sm.Options{Priority: 1})
		b.Wait(3 * time.Second)
		expectMaster(b, first, lower)

		higher := startOn(b, "host6", b.Routes, sm.Options{Priority: 9})
		b.Wait(5 * time.Second)
		expectMaster(b, higher, first, lower)

		higher.Stop()
		b.Wait(5 * time.Second)
		expectMaster(b, first, lower)

		b.StopManagers()
		b.Agents.SetCable(b.Find("leaf0:5"), agent.Cable{Unplugged: true})
		b.Wait(5 * time.Second)
		expectMaster(b, lower)
	}
}

func TestManagersThatStartTogetherAgree(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{None: true})
	later, earlier := startOn(b, "host5", b.Routes, sm.Options{}), startOn(b, "host2", b.Routes, sm.Options{})
	b.Wait(5 * time.Second)
	expectMaster(b, earlier, later) // It has the lower GUID.
}

func TestTwoMastersBecomeOneWhenTheirPartsRejoin(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{Options: sm.Options{Priority: 5}})
	other := startOn(b, "host7", b.Routes, sm.Options{})
	b.Wait(time.Second)
	plug := func(cable agent.Cable) {
		for _, port := range []string{"leaf1:5", "leaf1:6", "leaf1:7", "leaf1:8"} {
			b.Agents.SetCable(b.Find(port), cable)
		}
		b.Wait(10 * time.Second)
	}
	if plug(agent.Cable{Unplugged: true}); other.Info().State != mad.Master || b.End("host4").SMLID != other.Port.LID {
		t.Fatalf("cut off from its master, the standby is %v", other.Info().State)
	}
	plug(agent.Cable{})
	expectMaster(b, b.Managers[0], other)
}

func TestANewMasterKeepsTheLIDsInUse(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{None: true})
	wide, err := routing.Route(b.Description, routing.Options{LMC: 2})
	if err != nil {
		t.Fatal(err)
	}
	first := startOn(b, "host3", wide, sm.Options{})
	b.Wait(time.Second)
	first.Stop()
	if err := b.StartManagers(sm.Options{}); err != nil {
		t.Fatal(err)
	}
	b.Wait(time.Second)
	expectMaster(b, b.Managers[0])
	last := b.End("host7")
	if _, arrives := b.End("host0").Trace(nil, last.LID+3); last.LID != wide.LIDs.Of(last.ID) || last.LMC != 2 || !arrives {
		t.Errorf("host7 has LID %d with LMC %d, and had %d", last.LID, last.LMC, wide.LIDs.Of(last.ID))
	}
}

func TestAnIdleSubnetHasNoTimer(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{})
	b.Agents.SetCable(b.Find("leaf1:6"), agent.Cable{Unplugged: true})
	if !b.Net.Clock.Run(100_000) {
		t.Error("it does not come to rest")
	}
}

func TestPeriodicSweepsUndoWhatNoTrapTellsOf(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{Options: sm.Options{Sweep: 10 * time.Second}})
	p := b.End("host5")
	lid := p.LID
	p.LID = 100
	if b.Wait(11 * time.Second); p.LID != lid {
		t.Errorf("host5 has LID %d, want %d", p.LID, lid)
	}
}

func TestPartitionsKeysAndQoSReachEveryPort(t *testing.T) {
	table, err := partition.Read("partitions.conf", strings.NewReader("Default=0x7fff: ALL=limited, SELF=full;\nblue=0x12: ALL_CAS=full;\n"))
	if err != nil {
		t.Fatal(err)
	}
	qos := network.QoS{SLToVL: []wire.VL{2, 2}, Arbitration: network.Arbitration{High: 1 << 2}}
	b := mgmttest.Start(t, "small", fabric.Management{Partitions: table, Options: sm.Options{MKey: 7, QoS: qos}})
	b.Agents.SetCable(b.Find("host7"), agent.Cable{})
	b.Settle()

	host, leaf, want := b.End("host7"), b.End("leaf1"), []wire.PKey{0x7fff, 0x8012}
	facing := mgmttest.Get[mad.PortInfo](b, leaf, mad.AttrPortInfo, 4)
	if block := mgmttest.Get[mad.PKeyBlock](b, leaf, mad.AttrPKeyTable, mad.PortBlock(4, 0)); !slices.Equal(host.PKeys, want) ||
		!slices.Equal(block[:2], want) || !facing.EnforceInbound || !facing.EnforceOutbound || facing.State != wire.PortActive {
		t.Errorf("the host has %x, and the switch %x with %+v", host.PKeys, block, facing)
	}
	if key := mgmttest.Get[mad.PortInfo](b, host, mad.AttrPortInfo, 0).MKey; key != 7 {
		t.Errorf("the M_Key is %d", key)
	}
	for _, at := range []string{"host7", "leaf1"} {
		lanes := mgmttest.Get[mad.SLToVL](b, b.End(at), mad.AttrSLToVL, mad.PortPair(5, 4)).Lanes
		high := mgmttest.Get[mad.ArbitrationBlock](b, b.End(at), mad.AttrVLArbitration, mad.HighPriority.Of(4))
		if !slices.Equal(lanes[:4], []wire.VL{2, 2, 2, 3}) || high[2].Weight == 0 || high[1].Weight != 0 {
			t.Errorf("%s has lanes %v, and high weights %v", at, lanes, high[:3])
		}
	}
}
