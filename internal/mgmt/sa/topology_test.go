package sa_test

import (
	"slices"
	"testing"

	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func nodeLID(r mad.NodeRecord) wire.LID { return r.LID }

func lidsOf(b *mgmttest.Bench, names ...string) []wire.LID {
	return slices.Sorted(slices.Values(each(names, func(name string) wire.LID { return b.End(name).LID })))
}

func sorted(lids []wire.LID) []wire.LID { return slices.Sorted(slices.Values(lids)) }

func TestEachPortOfAnAdapterHasItsNodeRecord(t *testing.T) {
	b := mgmttest.StartRouted(t, "version: 1\nhosts: [a, {name: b, adapters: [{ports: 2}]}]\nswitches: [s]\nlinks: [a -- s, \"b:1 -- s\", \"b:2 -- s\"]\n",
		fabric.Routing{Options: routing.Options{LMC: 1}}, fabric.Management{})
	c, second := on(b, "a"), b.End("b:2")
	want := []mad.NodeRecord{{
		LID: second.LID, NodeInfo: mgmttest.Get[mad.NodeInfo](b, second, mad.AttrNodeInfo, 0),
		Description: mgmttest.Get[mad.NodeDescription](b, second, mad.AttrNodeDescription, 0),
	}}
	equal(t, "by its second LID", table(c, mad.AttrNodeRecord, mad.RecordLID, mad.NodeRecord{LID: second.LID + 1}), want)
	equal(t, "by its GUID", table(c, mad.AttrNodeRecord, mad.NodePortGUID, want[0]), want)
	equal(t, "by its node's GUID", each(table(c, mad.AttrNodeRecord, component(7), want[0]), nodeLID), lidsOf(b, "b:1", "b:2"))
	equal(t, "by its name", each(table(c, mad.AttrNodeRecord, component(14), want[0]), nodeLID), lidsOf(b, "b:1", "b:2"))
	equal(t, "its ports", len(table(c, mad.AttrPortInfoRecord, mad.RecordLID, mad.PortInfoRecord{EndLID: second.LID})), 1)
}

func TestPortRecords(t *testing.T) {
	const key = 0x1234
	b := mgmttest.Start(t, "small", fabric.Management{Options: sm.Options{MKey: key}})
	c := on(b, "host5")
	own := mad.PortInfoRecord{EndLID: c.LID, PortInfo: mad.PortInfo{MKey: key, Capabilities: wire.IsSM}}
	equal(t, "the key, to the trusted", table(c.trusted(), mad.AttrPortInfoRecord, mad.RecordLID, own)[0].MKey, key)
	equal(t, "the key, to others", table(c, mad.AttrPortInfoRecord, mad.RecordLID, own)[0].MKey, 0)
	equal(t, "right guesses", len(table(c, mad.AttrPortInfoRecord, component(3), own)), 0)

	equal(t, "ports with no other capability", len(table(c, mad.AttrPortInfoRecord, mad.PortCapabilities, own)), 0)
	c.modifier = mad.AtLeastCapabilities
	equal(t, "ports with a manager", each(table(c, mad.AttrPortInfoRecord, mad.PortCapabilities, own), func(r mad.PortInfoRecord) wire.LID { return r.EndLID }), []wire.LID{c.SMLID})
	own.Capabilities2 = mad.HasNDR
	equal(t, "ports that know NDR", len(table(c, mad.AttrPortInfoRecord, mad.PortCapabilities2, own)), len(b.Description.Nodes))
}

func TestRecordsFollowTheLinks(t *testing.T) {
	b := small(t)
	c, gone := on(b, "host5"), on(b, "host2")
	leaf, lid := b.End("leaf0").LID, gone.LID
	equal(t, "links", len(all[mad.LinkRecord](c, mad.AttrLinkRecord)), 2*len(b.Description.Links))
	equal(t, "to host2", table(c, mad.AttrLinkRecord, mad.LinkToLID, mad.LinkRecord{ToLID: lid}), []mad.LinkRecord{{FromLID: leaf, FromPort: 3, ToPort: 1, ToLID: lid}})

	gone.setCable(agent.Cable{Unplugged: true})
	equal(t, "links that are left", len(all[mad.LinkRecord](c, mad.AttrLinkRecord)), 2*len(b.Description.Links)-2)
	equal(t, "host2", statusOf(ask(c, mad.Get, mad.AttrNodeRecord, mad.RecordLID, mad.NodeRecord{LID: lid})), mad.NoRecords)
	down := table(c, mad.AttrPortInfoRecord, mad.RecordLID|component(15), mad.PortInfoRecord{EndLID: leaf, PortInfo: mad.PortInfo{State: wire.PortDown}})
	equal(t, "ports that are down", each(down, func(r mad.PortInfoRecord) topology.PortNum { return r.Port }), []topology.PortNum{3})
}

func TestARequesterSeesOnlyItsPartitions(t *testing.T) {
	b := partitioned(t)
	for name, want := range map[string][]string{
		"host1": {"host1", "host2", "host3", "host5", "leaf0"},
		"host2": {"host1", "host2", "host5", "leaf0"},
		"host7": {"host7", "leaf0"},
	} {
		c := on(b, name)
		equal(t, name+"'s nodes", sorted(each(all[mad.NodeRecord](c, mad.AttrNodeRecord), nodeLID)), lidsOf(b, want...))
		equal(t, name+"'s GUIDs", sorted(each(all[mad.GUIDRecord](c, mad.AttrGUIDRecord), func(r mad.GUIDRecord) wire.LID { return r.LID })), lidsOf(b, want...))
	}
	c := on(b, "host7")
	equal(t, "by LID", len(table(c, mad.AttrNodeRecord, mad.RecordLID, mad.NodeRecord{LID: b.End("host1").LID})), 0)
	equal(t, "links", len(all[mad.LinkRecord](c, mad.AttrLinkRecord)), 0)
	equal(t, "others' paths", len(table(c, mad.AttrPathRecord, byLIDs, between(b, "host1", "host5"))), 0)
}

func TestTablesAreThoseThatTheNodesHold(t *testing.T) {
	b := mgmttest.Start(t, "torus:dims=4x4,hosts=80", fabric.Management{})
	c := on(b, "host5").trusted()
	c.join(broadcast, mad.FullMember)
	on(b, "host70").join(broadcast, mad.FullMember)
	at := func(lid wire.LID) topology.Port { return b.Managers[0].PortWithLID(lid).ID() }
	held := func(lid wire.LID, id mad.AttrID, modifier mad.Modifier) []byte {
		data := mgmttest.Get[[64]byte](b, b.Plane.Port(at(lid)), id, modifier)
		return data[:]
	}
	mgmttest.Set(b, c.Port, mad.AttrGUIDInfo, 0, mad.GUIDBlock{3: 0xabc})
	mgmttest.Set(b, c.Port, mad.AttrPKeyTable, 2, mad.PKeyBlock{5: 0x8123})
	mgmttest.Set(b, c.Port, mad.AttrVLArbitration, mad.HighPriority.Of(1), mad.ArbitrationBlock{{VL: 2, Weight: 9}})
	ports := int(b.Description.Nodes[at(c.SMLID).Node].Ports)

	linear := all[mad.LinearRecord](c, mad.AttrLinearRecord)
	equal(t, "unicast blocks", len(linear), 16*2)
	for _, r := range linear {
		equal(t, "a unicast block", r.Ports, mad.Decode[mad.LinearBlock](held(r.LID, mad.AttrLinearTable, mad.Modifier(r.Block))))
	}
	multicast := all[mad.MulticastRecord](c, mad.AttrMulticastRecord)
	equal(t, "both members' switches have multicast blocks", len(multicast) >= 2, true)
	for _, r := range multicast {
		equal(t, "a multicast block", r.Masks, mad.Decode[mad.MulticastBlock](held(r.LID, mad.AttrMulticastTable, mad.MulticastPart(int(r.Block), int(r.Position)))))
	}
	lanes := table(c, mad.AttrSLToVLRecord, mad.RecordLID, mad.SLToVLRecord{LID: c.SMLID})
	equal(t, "a switch's maps", len(lanes), (ports+1)*(ports+1))
	for _, r := range lanes {
		equal(t, "a map", r.SLToVL, mad.Decode[mad.SLToVL](held(r.LID, mad.AttrSLToVL, mad.PortPair(r.In, r.Out))))
	}

	alias := mad.GUIDRecord{LID: c.LID, GUIDs: mad.GUIDBlock{c.GUID, 3: 0xabc}}
	equal(t, "by an alias", table(c, mad.AttrGUIDRecord, component(4+3), mad.GUIDRecord{GUIDs: mad.GUIDBlock{3: 0xabc}}), []mad.GUIDRecord{alias})
	keys := mad.PKeyRecord{LID: c.LID, Block: 2, Port: 1, Keys: mad.PKeyBlock{5: 0x8123}}
	equal(t, "P_Keys", good(c, mad.Get, mad.AttrPKeyRecord, component(0, 1, 2), mad.PKeyRecord{LID: c.LID, Block: 2}), []mad.PKeyRecord{keys})
	weights := mad.ArbitrationRecord{LID: c.LID, Port: 1, Part: mad.HighPriority, Weights: mad.ArbitrationBlock{{VL: 2, Weight: 9}}}
	equal(t, "weights", table(c, mad.AttrArbitrationRecord, component(2, 4), weights), []mad.ArbitrationRecord{weights})
}

func TestATableThatCannotBeReadIsRefused(t *testing.T) {
	b := small(t)
	c, locked := on(b, "host5"), b.End("host2")
	info := mgmttest.Get[mad.PortInfo](b, locked, mad.AttrPortInfo, 1)
	info.State, info.Physical, info.MKey, info.MKeyProtection = 0, 0, 7, mad.RefuseGet
	mgmttest.Set(b, locked, mad.AttrPortInfo, 1, info)
	equal(t, "all", statusOf(ask(c, mad.GetTable, mad.AttrGUIDRecord, 0, mad.GUIDRecord{})), mad.OutOfResources)
	equal(t, "another port's", table(c, mad.AttrGUIDRecord, mad.RecordLID, mad.GUIDRecord{LID: c.LID})[0].GUIDs[0], c.GUID)
}
