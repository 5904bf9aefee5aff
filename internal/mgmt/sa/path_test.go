package sa_test

import (
	"fmt"
	"slices"
	"testing"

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

const byLIDs, byGIDs = mad.PathSLID | mad.PathDLID, mad.PathSGID | mad.PathDGID

func between(b *mgmttest.Bench, from, to string) mad.PathRecord {
	return mad.PathRecord{SLID: b.End(from).LID, DLID: b.End(to).LID, SGID: on(b, from).gid(), DGID: on(b, to).gid()}
}

func lidPair(r mad.PathRecord) [2]wire.LID { return [2]wire.LID{r.SLID, r.DLID} }

func TestAPath(t *testing.T) {
	b := small(t)
	c, want := on(b, "host1"), between(b, "host1", "host7")
	want.PathTraits = mad.PathTraits{
		Reversible: true, PKey: wire.DefaultPKey, MTU: wire.MTU4096, Rate: mad.RateUpTo(400e9), Lifetime: sm.SubnetTimeout,
		MTUSelector: mad.Exactly, RateSelector: mad.Exactly, LifetimeSelector: mad.Exactly,
	}
	for _, mask := range []mad.ComponentMask{byLIDs, byGIDs, byLIDs | byGIDs, mad.PathSLID | mad.PathDGID} {
		equal(t, fmt.Sprintf("mask %#x", mask), good(c, mad.Get, mad.AttrPathRecord, mask, between(b, "host1", "host7")), []mad.PathRecord{want})
	}
	want.ServiceID, want.TClass, want.SL = [2]uint32{1, 2}, 7, 5
	equal(t, "with the requester's choices", table(c, mad.AttrPathRecord, byGIDs|mad.PathServiceID|mad.PathTClass|mad.PathSL, want), []mad.PathRecord{want})
	equal(t, "to it", len(table(c, mad.AttrPathRecord, mad.PathDGID, want)), len(b.Description.Nodes))
	equal(t, "the lifetime within a port", table(c, mad.AttrPathRecord, byLIDs, between(b, "host1", "host1"))[0].Lifetime, 0)
	want.DLID--
	equal(t, "a LID of one port and a GID of another", statusOf(ask(c, mad.Get, mad.AttrPathRecord, byLIDs|byGIDs, want)), mad.InvalidRequest)
}

func TestSelectors(t *testing.T) {
	b := small(t)
	c := on(b, "host1")
	info := mgmttest.Get[mad.PortInfo](b, b.End("host7"), mad.AttrPortInfo, 1)
	info.State, info.Physical, info.NeighbourMTU = 0, 0, wire.MTU1024
	mgmttest.Set(b, b.End("host7"), mad.AttrPortInfo, 1, info)
	on(b, "host7").setCable(agent.Cable{Unplugged: true})
	on(b, "host7").setCable(agent.Cable{Speed: topology.EDR})

	const none = "none"
	for _, s := range []struct {
		selector mad.Selector
		mtu      wire.MTU
		rate     topology.Rate
		lifetime wire.Lifetime
		want     [3]string
	}{
		{mad.Best, wire.MTU256, 10e9, 1, [3]string{"1024", "100", "18"}},
		{mad.GreaterThan, wire.MTU512, 80e9, 17, [3]string{"1024", "100", "18"}},
		{mad.GreaterThan, wire.MTU1024, 100e9, 18, [3]string{none, none, none}},
		{mad.LessThan, wire.MTU1024, 100e9, 18, [3]string{"512", "80", "17"}},
		{mad.LessThan, wire.MTU4096, 400e9, 30, [3]string{"1024", "100", "18"}},
		{mad.LessThan, wire.MTU256, 2.5e9, 0, [3]string{none, none, none}},
		{mad.Exactly, wire.MTU512, 56e9, 12, [3]string{"512", "56", "12"}},
		{mad.Exactly, wire.MTU2048, 112e9, 19, [3]string{none, none, none}},
	} {
		want, got := between(b, "host1", "host7"), [3]string{none, none, none}
		want.PathTraits = mad.PathTraits{
			MTUSelector: s.selector, RateSelector: s.selector, LifetimeSelector: s.selector, MTU: s.mtu, Rate: mad.RateUpTo(s.rate), Lifetime: s.lifetime,
		}
		for i, mask := range []mad.ComponentMask{mad.PathMTU, mad.PathRate, mad.PathLifetime} {
			for _, r := range table(c, mad.AttrPathRecord, byLIDs|mask, want) {
				got[i] = fmt.Sprint([]int{r.MTU.Bytes(), int(r.Rate.Nominal() / 1e9), int(r.Lifetime)}[i])
			}
		}
		equal(t, fmt.Sprintf("%+v", s), got, s.want)
	}
}

func TestPathsOfSeveralLIDs(t *testing.T) {
	b := mgmttest.StartRouted(t, "small", fabric.Routing{Options: routing.Options{LMC: 1}}, fabric.Management{})
	c, want := on(b, "host1"), between(b, "host1", "host7")
	s, d := want.SLID, want.DLID
	equal(t, "all", each(table(c, mad.AttrPathRecord, byGIDs, want), lidPair), [][2]wire.LID{{s, d}, {s + 1, d + 1}, {s, d + 1}, {s + 1, d}})
	equal(t, "a Get", each(good(c, mad.Get, mad.AttrPathRecord, byGIDs, want), lidPair), [][2]wire.LID{{s, d}})
	want.Paths, want.DLID = 3, d+1
	equal(t, "three", len(table(c, mad.AttrPathRecord, byGIDs|mad.PathPaths, want)), 3)
	equal(t, "to one LID", each(table(c, mad.AttrPathRecord, mad.PathSGID|mad.PathDLID, want), lidPair), [][2]wire.LID{{s, d + 1}, {s + 1, d + 1}})
}

func TestPathsWithinPartitions(t *testing.T) {
	b := partitioned(t)
	type keyed struct {
		key wire.PKey
		sl  wire.SL
	}
	paths := func(from, to string, mask mad.ComponentMask, key wire.PKey) []keyed {
		want := between(b, from, to)
		want.PKey = key
		return each(table(on(b, "host1"), mad.AttrPathRecord, byGIDs|mask, want), func(r mad.PathRecord) keyed { return keyed{r.PKey, r.SL} })
	}
	equal(t, "full to limited", paths("host1", "host2", 0, 0), []keyed{{0x8011, 3}})
	equal(t, "limited to full", paths("host2", "host1", 0, 0), []keyed{{0x11, 3}})
	equal(t, "limited to limited", paths("host2", "host3", 0, 0), nil)
	equal(t, "to the manager", paths("host2", "leaf0", 0, 0), []keyed{{0x7fff, 0}})
	equal(t, "in the partition", paths("host2", "host5", mad.PathPKey, 0x8011), []keyed{{0x8011, 3}})
	equal(t, "in the default partition", paths("host1", "host5", mad.PathPKey, wire.DefaultPKey), nil)
	equal(t, "in no partition", paths("host1", "host5", mad.PathPKey, 0), nil)
}

func TestPathsHaveTheServiceLevelsOfTheirRoutes(t *testing.T) {
	b := mgmttest.Start(t, "torus:dims=5x5", fabric.Management{})
	c, m, levels := on(b, "host0"), b.Managers[0], map[wire.SL]bool{}
	for _, r := range table(c, mad.AttrPathRecord, mad.PathSLID, mad.PathRecord{SLID: c.LID}) {
		if to := m.PortWithLID(r.DLID); to.Peer != nil {
			equal(t, "the level", r.SL, b.Routes.Lanes.SL(m.PortWithLID(c.LID).Peer.Node.ID, to.Peer.Node.ID))
			levels[r.SL] = true
			r.SL ^= 1
			equal(t, "on another level", len(table(c, mad.AttrPathRecord, byLIDs|mad.PathSL, r)), 0)
		}
	}
	equal(t, "levels in use", len(levels), 4)
}

// slowestLink follows a route through the network itself, without asking the manager.
func slowestLink(b *mgmttest.Bench, from topology.Port, to wire.LID) topology.Rate {
	out := b.Net.Port(from)
	rate := out.Trained().NominalRate()
	for sw := b.Net.Switch(out.Peer().ID.Node); sw != nil; sw = b.Net.Switch(out.Peer().ID.Node) {
		out = b.Net.Port(topology.Port{Node: sw.ID, Num: sw.Table[to]})
		rate = min(rate, out.Trained().NominalRate())
	}
	return rate
}

func TestAPathHasTheRateOfItsSlowestLink(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		b := mgmttest.Start(t, "fattree:radix=4,tiers=3", fabric.Management{})
		for range rapid.IntRange(1, 5).Draw(r, "changes") {
			end := rapid.SampledFrom(b.Description.Links).Draw(r, "link").A
			b.Agents.SetCable(end, agent.Cable{
				Unplugged: rapid.IntRange(0, 3).Draw(r, "unplugged") == 0,
				Speed:     rapid.SampledFrom([]topology.Speed{topology.SDR, topology.FDR, topology.HDR}).Draw(r, "speed"),
				Width:     rapid.SampledFrom([]topology.Width{1, 2, 4}).Draw(r, "width"),
			})
			b.Settle()
		}
		m := b.Managers[0]
		rates := map[[2]wire.LID]topology.Rate{}
		for _, path := range all[mad.PathRecord](client{b: b, Port: m.Port}, mad.AttrPathRecord) {
			rates[lidPair(path)] = path.Rate.Nominal()
		}
		hosts := slices.DeleteFunc(slices.Collect(m.EndPorts()), func(p *sm.Port) bool { return p.Num == 0 })
		for i, from := range hosts {
			for _, to := range hosts[:i] {
				want := min(slowestLink(b, from.ID(), to.Info.LID), slowestLink(b, to.ID(), from.Info.LID))
				if got := rates[[2]wire.LID{from.Info.LID, to.Info.LID}]; got != want {
					r.Fatalf("from %v to %v: got %v, want %v", from.ID(), to.ID(), got, want)
				}
			}
		}
	})
}

func multiPath(c client, paths uint8, sources, targets []wire.GID) mad.MAD {
	record := mad.MultiPathRecord{PathTraits: mad.PathTraits{Paths: paths}, Sources: uint8(len(sources)), Targets: uint8(len(targets))}
	m := request(c, mad.GetMulti, mad.AttrMultiPathRecord, mad.MultiPathCounts|component(6), record)
	m = m[:mad.SubnetAdmin.DataOffset()+mad.SizeOf[mad.MultiPathRecord]()]
	for _, gid := range slices.Concat(sources, targets) {
		m = append(m, gid[:]...)
	}
	mad.RMPP(m).SetHeader(mad.Segment, 0, 0, 0, 0)
	return m
}

func TestMultiPaths(t *testing.T) {
	b := mgmttest.Start(t, "fattree:hosts=32", fabric.Management{})
	c := on(b, "host0")
	var gids []wire.GID
	for i := range 32 {
		gids = append(gids, on(b, fmt.Sprint("host", i)).gid())
	}
	paths, _ := send[mad.PathRecord](c, multiPath(c, 2, gids[:2], gids[6:8]))
	equal(t, "two with no port in common", each(paths, lidPair), [][2]wire.LID{lidPair(between(b, "host0", "host6")), lidPair(between(b, "host1", "host7"))})
	paths, _ = send[mad.PathRecord](c, multiPath(c, 127, gids[:2], gids[2:]))
	equal(t, "a request in segments", len(paths), 2*30)
	equal(t, "an unknown port", statusOf(send[mad.PathRecord](c, multiPath(c, 1, gids[:1], []wire.GID{broadcast}))), mad.InvalidGID)
	equal(t, "too many", statusOf(send[mad.PathRecord](c, multiPath(c, 1, gids, append(gids, gids[0])))), mad.OutOfResources)
	equal(t, "fewer than it says", statusOf(send[mad.PathRecord](c, multiPath(c, 1, gids, gids)[:400])), mad.InvalidRequest)
}

func BenchmarkPath(b *testing.B) {
	for _, hosts := range []int{128, 8192} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			f := mgmttest.Start(b, fmt.Sprint("fattree:hosts=", hosts), fabric.Management{})
			c, want := on(f, "host1"), between(f, "host1", fmt.Sprint("host", hosts-1))
			good(c, mad.Get, mad.AttrPathRecord, byGIDs, want)
			for b.Loop() {
				good(c, mad.Get, mad.AttrPathRecord, byGIDs, want)
			}
		})
	}
}
