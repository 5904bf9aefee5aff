package sa_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

var anyNotice = mad.InformInfo{FirstLID: mad.AnyLID, Generic: 1, Subscribe: 1, Type: mad.AnyType, Trap: mad.AnyTrap, Producer: mad.AnyProducer}

// inbox is the reports that reach a port.
type inbox struct {
	client
	got []string
	// deaf is how many more go unanswered.
	deaf int
}

func news(trap mad.TrapNumber, about wire.GID) string { return fmt.Sprint(trap, " ", about) }

func subscribe(c client, change func(*mad.InformInfo)) *inbox {
	in, info := &inbox{client: c}, anyNotice
	must(c.Register(mgmt.Registration{Class: mad.SubnetAdmin, Version: mad.SubnetAdmin.Version(), Methods: []mad.Method{mad.Report}}, func(d *mgmt.Datagram) {
		n := mad.Decode[mad.ReportedNotice](d.Data())
		about, ok := n.Subject()
		if !ok {
			about = n.IssuerGID
		}
		if in.got, in.deaf = append(in.got, news(n.Trap, about)), in.deaf-1; in.deaf < 0 {
			c.Answer(d, mad.OK)
		}
	}))
	if change != nil {
		change(&info)
	}
	good(c, mad.Set, mad.AttrInformInfo, 0, info)
	return in
}

func (in *inbox) expect(what string, want ...string) {
	in.b.T.Helper()
	in.b.Wait(10 * time.Second)
	equal(in.b.T, what, in.got, want)
	in.got = nil
}

func TestReports(t *testing.T) {
	b := small(t)
	c, leaf := on(b, "host6"), on(b, "leaf1")
	everything := subscribe(on(b, "host0"), nil)
	oneTrap := subscribe(on(b, "host1"), func(i *mad.InformInfo) { i.Trap = mad.PortAppeared })
	oneGroup := subscribe(on(b, "host2"), func(i *mad.InformInfo) { i.GID = someGroup })
	oneLID := subscribe(on(b, "host3"), func(i *mad.InformInfo) { i.FirstLID = leaf.LID })
	ownPort := subscribe(c, func(i *mad.InformInfo) { i.Trap = mad.PortAppeared })

	c.join(someGroup, mad.FullMember)
	c.setCable(agent.Cable{Unplugged: true})
	c.setCable(agent.Cable{})
	created, deleted, link := news(mad.GroupCreated, someGroup), news(mad.GroupDeleted, someGroup), news(mad.LinkChanged, leaf.gid())
	everything.expect("everything", created, link, deleted, news(mad.PortVanished, c.gid()), link, news(mad.PortAppeared, c.gid()))
	oneTrap.expect("one trap", news(mad.PortAppeared, c.gid()))
	oneGroup.expect("one group", created, deleted)
	oneLID.expect("one LID", link, link)
	ownPort.expect("a port that has been away")
	equal(t, "something is left to happen", b.Net.Clock.Step(), false)
}

func TestAReportIsRepeatedUntilItIsAnswered(t *testing.T) {
	b := small(t)
	c, late, never := on(b, "host6"), subscribe(on(b, "host0"), nil), subscribe(on(b, "host1"), nil)
	late.deaf, never.deaf = 1, 100
	c.join(someGroup, mad.FullMember)
	created := news(mad.GroupCreated, someGroup)
	late.expect("answered late", created, created)
	never.expect("never answered", created, created, created, created)

	const many = 30 // more than are under way at a time
	for range many {
		c.join(wire.GID{}, mad.FullMember)
	}
	b.Wait(time.Minute)
	equal(t, "reports to one who answers", len(late.got), many)
}

func TestReportsKeepSecrets(t *testing.T) {
	b := partitioned(t)
	insider, outsider, trusted, c := subscribe(on(b, "host1"), nil), subscribe(on(b, "host7"), nil), subscribe(on(b, "host5").trusted(), nil), on(b, "host2")
	group := c.member(someGroup, mad.FullMember)
	group.PKey = 0x8011
	good(c, mad.Set, mad.AttrMemberRecord, mad.MemberToCreate, group)
	b.Ask(insider.Port, mgmt.Address{LID: c.LID, QPN: wire.GeneralQPN, QKey: 1, PKeyIndex: 1}, mad.New(mad.Performance, mad.Get, mad.AttrClassPortInfo, 0))
	insider.expect("within the partition", news(mad.GroupCreated, someGroup))
	trusted.expect("with the key", news(mad.GroupCreated, someGroup), news(mad.BadQKey, c.gid()))

	c.setCable(agent.Cable{Unplugged: true})
	link := news(mad.LinkChanged, on(b, "leaf0").gid())
	insider.expect("a port of the partition", link, news(mad.GroupDeleted, someGroup), news(mad.PortVanished, c.gid()))
	outsider.expect("outside it", link)

	for name, change := range map[string]func(*mad.InformInfo){
		"bad keys":       func(i *mad.InformInfo) { i.Trap = mad.BadPKey },
		"a hidden port":  func(i *mad.InformInfo) { i.GID = insider.gid() },
		"a hidden range": func(i *mad.InformInfo) { i.FirstLID, i.LastLID = 1, mad.AnyLID },
	} {
		info := anyNotice
		change(&info)
		equal(t, name, statusOf(ask(outsider.client, mad.Set, mad.AttrInformInfo, 0, info)), mad.InvalidRequest)
	}
}

func TestSubscriptions(t *testing.T) {
	c := on(small(t), "host5")
	set := func(trap mad.TrapNumber, subscribe uint8) mad.Status {
		info := anyNotice
		info.Trap, info.Subscribe, info.QPN = trap, subscribe, wire.GeneralQPN
		return statusOf(ask(c, mad.Set, mad.AttrInformInfo, 0, info))
	}
	for trap := range mad.TrapNumber(64) {
		equal(t, "subscribing", set(trap, 1), mad.OK)
	}
	equal(t, "again", set(5, 1), mad.OK)
	equal(t, "one too many", set(99, 1), mad.OutOfResources)
	equal(t, "ending one", set(5, 0), mad.OK)
	equal(t, "ending it again", set(5, 0), mad.InvalidRequest)
	equal(t, "in its place", set(99, 1), mad.OK)

	want := mad.InformRecord{Subscriber: c.gid(), Enum: 5, InformInfo: anyNotice}
	want.Trap = 99
	equal(t, "its record", table(c, mad.AttrInformRecord, component(0, 1), want), []mad.InformRecord{want})
	want.QPN = wire.GeneralQPN
	equal(t, "to the trusted", table(c.trusted(), mad.AttrInformRecord, component(10), want), []mad.InformRecord{want})
}
