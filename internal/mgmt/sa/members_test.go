package sa_test

import (
	"fmt"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func gidOf(text string) wire.GID { return netip.MustParseAddr(text).As16() }

var broadcast, blueBroadcast, someGroup = gidOf("ff12:401b:ffff::ffff:ffff"), gidOf("ff12:401b:8011::ffff:ffff"), gidOf("ff15::7")

const ipQKey = 0xb1b

func (c client) member(mgid wire.GID, state mad.JoinState) mad.MemberRecord {
	return mad.MemberRecord{MGID: mgid, PortGID: c.gid(), JoinState: state, PKey: wire.DefaultPKey, QKey: ipQKey}
}

func (c client) join(mgid wire.GID, state mad.JoinState) mad.MemberRecord {
	c.b.T.Helper()
	return good(c, mad.Set, mad.AttrMemberRecord, mad.MemberToCreate, c.member(mgid, state))[0]
}

func (c client) leave(mgid wire.GID, state mad.JoinState) mad.MemberRecord {
	c.b.T.Helper()
	return good(c, mad.Delete, mad.AttrMemberRecord, mad.MemberToJoin, c.member(mgid, state))[0]
}

func mgidOf(r mad.MemberRecord) wire.GID { return r.MGID }

func TestAGroupLastsWhileItHasAFullMember(t *testing.T) {
	b := small(t)
	owner, listener := on(b, "host1"), on(b, "host6")
	made := owner.join(wire.GID{}, mad.FullMember)
	equal(t, "the group", made, mad.MemberRecord{
		MGID: gidOf("ff12:a01b:fe80::1"), PortGID: owner.gid(), QKey: ipQKey, MLID: wire.FirstMulticastLID + 1, PKey: wire.DefaultPKey,
		MTU: wire.MTU4096, Rate: mad.RateUpTo(400e9), Lifetime: 18, MTUSelector: mad.Exactly, RateSelector: mad.Exactly, LifetimeSelector: mad.Exactly,
		Scope: 2, JoinState: mad.FullMember,
	})
	listener.join(made.MGID, mad.NonMember)
	equal(t, "states add up", owner.join(made.MGID, mad.SendOnlyFullMember).JoinState, mad.FullMember|mad.SendOnlyFullMember)
	equal(t, "and are left one by one", owner.leave(made.MGID, mad.FullMember).JoinState, mad.SendOnlyFullMember)
	equal(t, "members, to the trusted", each(all[mad.MemberRecord](owner.trusted(), mad.AttrMemberRecord), func(r mad.MemberRecord) wire.GID { return r.PortGID }),
		[]wire.GID{owner.gid(), listener.gid()})
	made.PortGID, made.JoinState = wire.GID{}, 0
	equal(t, "the group, to others", table(owner, mad.AttrMemberRecord, mad.MemberPortGID, listener.member(made.MGID, 0)), []mad.MemberRecord{made})
	equal(t, "the path to it", table(owner, mad.AttrPathRecord, byGIDs, mad.PathRecord{SGID: owner.gid(), DGID: made.MGID})[0].DLID, made.MLID)
	equal(t, "paths from a stranger", len(table(owner, mad.AttrPathRecord, byGIDs, mad.PathRecord{SGID: on(b, "host2").gid(), DGID: made.MGID})), 0)

	owner.leave(made.MGID, mad.SendOnlyFullMember)
	owner.join(broadcast, mad.FullMember)
	owner.leave(broadcast, mad.FullMember)
	equal(t, "groups at the end", each(all[mad.MemberRecord](owner, mad.AttrMemberRecord), mgidOf), []wire.GID{broadcast})
	equal(t, "the LID is used again", owner.join(someGroup, mad.FullMember).MLID, made.MLID)
}

func TestJoinsThatAreRefused(t *testing.T) {
	b := partitioned(t)
	c, slow := on(b, "host1"), on(b, "host5")
	slow.setCable(agent.Cable{Speed: topology.SDR, Width: 1})
	for name, r := range map[string]struct {
		by     client
		mask   mad.ComponentMask
		change func(*mad.MemberRecord)
		want   mad.Status
	}{
		"none":                 {c, mad.MemberToCreate, func(*mad.MemberRecord) {}, mad.OK},
		"outside the group":    {on(b, "host7"), mad.MemberToJoin, func(*mad.MemberRecord) {}, mad.InvalidRequest},
		"a link that is slow":  {slow, mad.MemberToJoin, func(*mad.MemberRecord) {}, mad.InvalidRequest},
		"another Q_Key":        {c, mad.MemberToCreate, func(r *mad.MemberRecord) { r.QKey++ }, mad.InvalidRequest},
		"another P_Key":        {c, mad.MemberToCreate, func(r *mad.MemberRecord) { r.PKey = wire.DefaultPKey }, mad.InvalidRequest},
		"another MTU":          {c, mad.MemberToJoin | mad.MemberMTU, func(r *mad.MemberRecord) { r.MTUSelector, r.MTU = mad.Exactly, wire.MTU2048 }, mad.InvalidRequest},
		"no state":             {c, mad.MemberToJoin, func(r *mad.MemberRecord) { r.JoinState = 0 }, mad.InvalidRequest},
		"for a hidden port":    {on(b, "host2"), mad.MemberToJoin, func(r *mad.MemberRecord) { r.PortGID = on(b, "host3").gid() }, mad.InvalidRequest},
		"for another subnet":   {c, mad.MemberToJoin, func(r *mad.MemberRecord) { r.PortGID[7] = 1 }, mad.InvalidGID},
		"new, and vague":       {c, mad.MemberToJoin, func(r *mad.MemberRecord) { r.MGID = someGroup }, mad.TooFewComponents},
		"new, by a non-member": {c, mad.MemberToCreate, func(r *mad.MemberRecord) { r.MGID, r.JoinState = someGroup, mad.NonMember }, mad.InvalidRequest},
		"new, in no partition": {c, mad.MemberToCreate, func(r *mad.MemberRecord) { r.MGID, r.PKey = someGroup, 0x8022 }, mad.InvalidRequest},
		"new, and unicast":     {c, mad.MemberToCreate, func(r *mad.MemberRecord) { r.MGID = c.gid() }, mad.InvalidRequest},
		"new, unlike its link": {c, mad.MemberToCreate, func(r *mad.MemberRecord) { r.MGID[15], r.SL = 1, 0 }, mad.InvalidRequest},
	} {
		want := r.by.member(blueBroadcast, mad.FullMember)
		want.PKey, want.SL = 0x8011, 3
		r.change(&want)
		equal(t, name, statusOf(ask(r.by, mad.Set, mad.AttrMemberRecord, r.mask, want)), r.want)
	}
	equal(t, "groups", each(all[mad.MemberRecord](c, mad.AttrMemberRecord), mgidOf), []wire.GID{blueBroadcast})
	equal(t, "groups of others", len(all[mad.MemberRecord](on(b, "host7"), mad.AttrMemberRecord)), 0)
}

func TestOnlyAProxysJoinIsAnothersToEnd(t *testing.T) {
	b := small(t)
	c, own, proxied := on(b, "host1"), on(b, "host2"), on(b, "host3")
	own.join(broadcast, mad.FullMember)
	equal(t, "by proxy", good(c, mad.Set, mad.AttrMemberRecord, mad.MemberToJoin, proxied.member(broadcast, mad.FullMember))[0].Proxy, true)
	leave := func(r mad.MemberRecord) mad.Status {
		return statusOf(ask(c, mad.Delete, mad.AttrMemberRecord, mad.MemberToJoin, r))
	}
	equal(t, "a port's own", leave(own.member(broadcast, mad.FullMember)), mad.InvalidRequest)
	equal(t, "a state that it lacks", leave(proxied.member(broadcast, mad.FullMember|mad.NonMember)), mad.InvalidRequest)
	equal(t, "the proxy's", leave(proxied.member(broadcast, mad.FullMember)), mad.OK)
	equal(t, "again", leave(proxied.member(broadcast, mad.FullMember)), mad.InvalidRequest)
}

// The joins arrive together, and each answer finds its group's LID in the switch.
func TestGroupsEndWithTheSwitchesTables(t *testing.T) {
	b := small(t)
	c, leaf := on(b, "host5"), b.End("leaf1").Switch
	sender, statuses := must(c.Register(mgmt.Registration{}, nil)), map[mad.Status]int{}
	for tid := range mad.TID(4100) {
		m := request(c, mad.Set, mad.AttrMemberRecord, mad.MemberToCreate, c.member(wire.GID{}, mad.FullMember))
		m.SetTID(tid)
		equal(t, "sending", sender.Request(c.manager(), m, mgmt.Patience{Timeout: 1e9}, func(d *mgmt.Datagram) {
			statuses[d.Status()]++
			i := int(mad.Decode[mad.MemberRecord](d.Data()).MLID - wire.FirstMulticastLID)
			if d.Status() == mad.OK && (i >= len(leaf.Groups) || leaf.Groups[i][0] != 1<<2) {
				t.Fatalf("group %d is not routed yet", i)
			}
		}), nil)
	}
	for b.Net.Clock.Step() {
	}
	equal(t, "statuses", statuses, map[mad.Status]int{mad.OK: 4095, mad.OutOfResources: 5})
}

// listener is a UD QP that is attached to a group, whether or not its port has joined.
type listener struct {
	client
	pd    *adapter.PD
	qp    *adapter.QP
	sends adapter.SendFIFO
	recvs adapter.RecvFIFO
	heard int
}

// Push implements [adapter.CompletionQueue].
func (l *listener) Push(c adapter.Completion) bool {
	equal(l.b.T, "a completion", c.Status, adapter.Success)
	l.heard++
	return true
}

func listen(b *mgmttest.Bench, host int, g adapter.Group) *listener {
	a := b.Hosts[host].Devices[0].Adapter
	l := &listener{client: on(b, fmt.Sprint("host", host)), pd: must(a.AllocPD())}
	l.sends.Capacity, l.recvs.Capacity = 64, 64
	cq, mr := must(a.CreateCQ(adapter.CQConfig{Queue: l})), must(l.pd.RegisterMR(adapter.Region{Length: 64, Access: adapter.LocalWrite}))
	l.qp = must(l.pd.CreateQP(adapter.QPConfig{Service: wire.UD, SendCQ: cq, RecvCQ: cq, SendQueue: &l.sends, RecvQueue: &l.recvs}))
	for i, mask := range []adapter.AttrMask{adapter.AttrPKeyIndex | adapter.AttrPort | adapter.AttrQKey, 0, adapter.AttrSendPSN} {
		equal(b.T, "moving the QP", l.qp.Modify(adapter.QPAttr{State: l.qp.State() + 1, Port: 1, QKey: ipQKey}, adapter.AttrState|mask), nil)
		equal(b.T, "its state", int(l.qp.State()), i+1)
	}
	for l.recvs.Post(&adapter.RecvWR{SGEs: []adapter.SGE{{Length: 64, Key: mr.LKey()}}}) {
	}
	equal(b.T, "attaching", l.qp.Attach(g), nil)
	return l
}

func (l *listener) shout(g adapter.Group) {
	ah := must(l.pd.CreateAH(adapter.AddressVector{Port: 1, DLID: g.LID, Global: true, DGID: g.GID}))
	l.sends.Post(&adapter.SendWR{Op: adapter.OpSend, AH: ah, RemoteQPN: wire.MaxQPN, RemoteQKey: ipQKey})
	equal(l.b.T, "sending", l.qp.Doorbell(), nil)
	l.b.Settle()
}

func TestAMulticastReachesExactlyTheMembers(t *testing.T) {
	group := adapter.Group{GID: broadcast, LID: wire.FirstMulticastLID}
	rapid.Check(t, func(r *rapid.T) {
		b := mgmttest.Start(t, rapid.SampledFrom([]string{"fattree:radix=4,tiers=3", "torus:dims=3x3", "small"}).Draw(r, "fabric"), fabric.Management{})
		var hosts []*listener
		for i := range b.Hosts {
			hosts = append(hosts, listen(b, i, group))
		}
		states := make([]mad.JoinState, len(hosts))
		isThere := func(l *listener) bool { return b.Managers[0].PortWithGUID(l.GUID) != nil }
		for range 25 {
			i, state := rapid.IntRange(0, len(hosts)-1).Draw(r, "host"), mad.JoinState(1)<<rapid.IntRange(0, 3).Draw(r, "state")
			switch link := rapid.SampledFrom(b.Description.Links).Draw(r, "link").A; {
			case rapid.IntRange(0, 4).Draw(r, "cable") == 0:
				b.Agents.SetCable(link, agent.Cable{Unplugged: !b.Agents.Cable(link).Unplugged})
				b.Settle()
			case !isThere(hosts[i]):
			case states[i]&state == 0:
				states[i] = hosts[i].join(broadcast, state).JoinState
			default:
				states[i] = hosts[i].leave(broadcast, state).JoinState
			}
			for j, l := range hosts {
				if l.heard = 0; !isThere(l) {
					states[j] = 0
				}
			}
			if states[i] == 0 {
				continue
			}
			hosts[i].shout(group)
			for j, l := range hosts {
				want := 0
				if j == i || states[j]&(mad.FullMember|mad.NonMember) != 0 { // An adapter loops its own back.
					want = 1
				}
				if l.heard != want {
					r.Fatalf("with the states %v, host%d hears host%d %d times", states, j, i, l.heard)
				}
			}
		}
	})
}
