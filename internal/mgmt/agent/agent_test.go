package agent_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// pair is three hosts at the first ports of one switch. Host0 sends to host1.
type pair struct {
	*mgmttest.Bench
	from, to, leaf *mgmt.Port
	completions    []adapter.Completion
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T) *pair {
	b := mgmttest.Start(t, "fattree:hosts=3,radix=4,speed=hdr", fabric.Management{})
	return &pair{Bench: b, from: b.End("host0"), to: b.End("host1"), leaf: b.End("leaf0")}
}

func (p *pair) Push(c adapter.Completion) bool {
	p.completions = append(p.completions, c)
	return true
}

// post connects a host to host1, and has it write so many bytes.
func (p *pair) post(host int, size uint32, sl wire.SL) {
	var qps [2]*adapter.QP
	var mrs [2]*adapter.MR
	sends, devices := &adapter.SendFIFO{Capacity: 1}, [2]fabric.Device{p.Hosts[host].Devices[0], p.Hosts[1].Devices[0]}
	for i, d := range devices {
		pd, cq := must(d.AllocPD()), must(d.CreateCQ(adapter.CQConfig{Queue: p}))
		mrs[i] = must(pd.RegisterMR(adapter.Region{Length: uint64(size), Access: adapter.LocalWrite | adapter.RemoteWrite}))
		qps[i] = must(pd.CreateQP(adapter.QPConfig{Service: wire.RC, SignalAll: true, SendCQ: cq, RecvCQ: cq, SendQueue: sends, RecvQueue: new(adapter.RecvFIFO)}))
	}
	for i, qp := range qps {
		attr := adapter.QPAttr{
			Port: 1, Access: adapter.RemoteWrite, AV: adapter.AddressVector{Port: 1, DLID: devices[1-i].Ports[0].LID, SL: sl},
			DestQPN: qps[1-i].Num(), MTU: wire.MTU4096, Timeout: 12,
		}
		for _, mask := range []adapter.AttrMask{
			adapter.AttrPort | adapter.AttrPKeyIndex | adapter.AttrAccess,
			adapter.AttrAV | adapter.AttrMTU | adapter.AttrDestQPN | adapter.AttrRecvPSN | adapter.AttrMaxDestReads | adapter.AttrMinRNRTimer,
			adapter.AttrSendPSN | adapter.AttrMaxReads | adapter.AttrTimeout | adapter.AttrRetryCount | adapter.AttrRNRRetry,
		} {
			attr.State++
			must(0, qp.Modify(attr, mask|adapter.AttrState))
		}
	}
	sends.Post(&adapter.SendWR{ID: adapter.WRID(host), Op: adapter.OpWrite, RKey: mrs[1].RKey(), SGEs: []adapter.SGE{{Length: size, Key: mrs[0].LKey()}}})
	must(0, qps[0].Doorbell())
}

// write has host0 write to host1, and returns how that ends.
func (p *pair) write(size uint32, sl wire.SL) adapter.Status {
	p.completions = nil
	p.post(0, size, sl)
	p.Wait(time.Second)
	return p.completions[0].Status
}

// changePort reads a port, changes it and writes it back.
func (p *pair) changePort(at *mgmt.Port, num mad.Modifier, change func(*mad.PortInfo)) mad.PortInfo {
	p.T.Helper()
	info := mgmttest.Get[mad.PortInfo](p.Bench, at, mad.AttrPortInfo, num)
	info.State, info.Physical = 0, 0
	change(&info)
	return mgmttest.Set(p.Bench, at, mad.AttrPortInfo, num, info)
}

func TestASetTakesEffectOnTheDataPath(t *testing.T) {
	discard := mad.SLToVL{Lanes: wire.LaneMap{3: 15}}
	for name, c := range map[string]struct {
		set  func(*pair)
		want incident.Reason
	}{
		"nothing": {func(*pair) {}, incident.None},
		"linear table": {func(p *pair) {
			block := mgmttest.Get[mad.LinearBlock](p.Bench, p.leaf, mad.AttrLinearTable, 0)
			block[p.to.LID] = 3
			mgmttest.Set(p.Bench, p.leaf, mad.AttrLinearTable, 0, block)
		}, incident.WrongLID},
		"its top": {func(p *pair) { mgmttest.Set(p.Bench, p.leaf, mad.AttrSwitchInfo, 0, mad.SwitchInfo{LinearTop: 1}) }, incident.NoRoute},
		"P_Keys":  {func(p *pair) { mgmttest.Set(p.Bench, p.to, mad.AttrPKeyTable, 0, mad.PKeyBlock{0x8001}) }, incident.PKeyMismatch},
		"inbound enforcement": {func(p *pair) {
			mgmttest.Set(p.Bench, p.leaf, mad.AttrPKeyTable, mad.PortBlock(1, 0), mad.PKeyBlock{0x7fff})
			p.changePort(p.leaf, 1, func(i *mad.PortInfo) { i.EnforceInbound = true })
		}, incident.InboundPartition},
		"outbound enforcement": {func(p *pair) {
			mgmttest.Set(p.Bench, p.leaf, mad.AttrPKeyTable, mad.PortBlock(2, 0), mad.PKeyBlock{0x8001})
			p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.EnforceOutbound = true })
		}, incident.OutboundPartition},
		"a table that is not enforced": {func(p *pair) { mgmttest.Set(p.Bench, p.leaf, mad.AttrPKeyTable, mad.PortBlock(2, 0), mad.PKeyBlock{}) }, incident.None},
		"a switch's lanes":             {func(p *pair) { mgmttest.Set(p.Bench, p.leaf, mad.AttrSLToVL, mad.PortPair(1, 2), discard) }, incident.NoLane},
		"another input's lanes":        {func(p *pair) { mgmttest.Set(p.Bench, p.leaf, mad.AttrSLToVL, mad.PortPair(3, 2), discard) }, incident.None},
		"every input's lanes":          {func(p *pair) { mgmttest.Set(p.Bench, p.leaf, mad.AttrSLToVL, mad.AllInputs|2, discard) }, incident.NoLane},
		"an adapter's lanes":           {func(p *pair) { mgmttest.Set(p.Bench, p.from, mad.AttrSLToVL, 0, discard) }, incident.NoLane},
		"lanes in use":                 {func(p *pair) { p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.Lanes = 2 }) }, incident.NoLane},
		"MTU":                          {func(p *pair) { p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.NeighbourMTU = wire.MTU2048 }) }, incident.NeighbourMTU},
		"disabling":                    {func(p *pair) { p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.Physical = wire.Disabled }) }, incident.LinkDown},
		"a reset":                      {func(p *pair) { p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.State = wire.PortDown }) }, incident.PortNotActive},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			p.StopManagers()
			p.Wait(time.Minute)
			c.set(p)
			p.Wait(time.Millisecond)
			var first incident.Reason
			p.Net.Incidents.Observer = func(r incident.Record) {
				if first == incident.None && r.Reason != incident.NoMADClient {
					first = r.Reason
				}
			}
			if status := p.write(4096, 3); first != c.want || (status == adapter.Success) != (c.want == incident.None) {
				t.Errorf("the write ended in %q after %v, want %v", status, first, c.want)
			}
		})
	}
}

func TestArbitrationDecidesWhoGoesFirst(t *testing.T) {
	for _, high := range []int{0, 2} {
		p := start(t)
		mgmttest.Set(p.Bench, p.leaf, mad.AttrVLArbitration, mad.HighPriority.Of(2), mad.ArbitrationBlock{{VL: wire.VL(high), Weight: 1}})
		p.post(0, 2<<20, 0)
		p.post(2, 2<<20, 2)
		if p.Wait(120 * time.Microsecond); len(p.completions) != 1 || int(p.completions[0].ID) != high {
			t.Errorf("with lane %d high, these have completed: %+v", high, p.completions)
		}
	}
}

func TestCongestionSettingsSlowTheSenders(t *testing.T) {
	incast := func(marks, answers bool) (marked uint16, waited uint64) {
		p := start(t)
		if marks {
			mgmttest.Do(p.Bench, p.leaf, mad.Congestion, mad.Set, mad.AttrSwitchCongestion, 0, mad.SwitchCongestion{Valid: mad.SetsThreshold, Threshold: 14})
		}
		table := mad.CongestionTableBlock{Last: 63}
		for i := range table.Entries {
			table.Entries[i] = mad.Delay{Shift: 3, Multiplier: uint16(i)}
		}
		for _, host := range []string{"host0", "host1", "host2"} {
			if answers {
				mgmttest.Do(p.Bench, p.End(host), mad.Congestion, mad.Set, mad.AttrCongestionTable, 0, table)
				mgmttest.Do(p.Bench, p.End(host), mad.Congestion, mad.Set, mad.AttrAdapterCongestion, 0,
					mad.AdapterCongestion{Levels: 1, Settings: [16]mad.LevelCongestion{{Timer: 10, Increase: 1}}})
			}
		}
		p.post(0, 8<<20, 0)
		p.post(2, 8<<20, 0)
		if p.Wait(time.Second); len(p.completions) != 2 || p.completions[0].Status != adapter.Success || p.completions[1].Status != adapter.Success {
			t.Fatalf("got %+v", p.completions)
		}
		log := mgmttest.Do(p.Bench, p.leaf, mad.Congestion, mad.Get, mad.AttrCongestionLog, 0, mad.SwitchCongestionLog{})
		if log.Ports.Has(2) != marks || log.Ports.Has(1) {
			t.Errorf("the log has ports %x", log.Ports)
		}
		return log.Events, p.Agents.Counts(p.from.ID)[agent.Waiting]
	}
	_, plain := incast(false, true)
	unanswered, _ := incast(true, false)
	if answered, waited := incast(true, true); answered == 0 || answered > unanswered/4 || plain == 0 || waited > plain/4 {
		t.Errorf("%d marks against %d, and %d ticks without credits against %d", answered, unanswered, waited, plain)
	}
}

func TestCountersSaturateAndReset(t *testing.T) {
	p := start(t)
	basic := func(method mad.Method, s mad.Selection) mad.PortCounters {
		return mgmttest.Do(p.Bench, p.leaf, mad.Performance, method, mad.AttrPortCounters, 0, mad.PortCounters{Selection: s})
	}
	basic(mad.Set, mad.Selection{Port: mad.AllPorts, Counters: 0xffff})
	p.write(3*4096, 0)
	const words = (3*(4096+wire.LRHLen+wire.BTHLen+wire.ICRCLen) + 16) / 4 // The first has an RETH.
	if out, in := basic(mad.Get, mad.Selection{Port: 2}), basic(mad.Get, mad.Selection{Port: 1}); out.SentData != words || out.SentPkts != 3 ||
		in.ReceivedData != words || in.SentPkts != 1 || basic(mad.Get, mad.Selection{Port: mad.AllPorts}).SentPkts != 4 {
		t.Errorf("want %d words:\n%+v\n%+v", words, out, in)
	}
	if c := basic(mad.Set, mad.Selection{Port: 2, Counters: 1 << agent.SentData}); c.SentData != 0 || c.SentPkts != 3 {
		t.Errorf("after resetting one: %+v", c)
	}

	for range 300 {
		p.Agents.SetCable(p.to.ID, agent.Cable{})
		p.Settle()
	}
	wide := mgmttest.Do(p.Bench, p.leaf, mad.Performance, mad.Get, mad.AttrPortCountersExtended, 0, mad.PortCountersExtended{Selection: mad.Selection{Port: 2}})
	if c := basic(mad.Get, mad.Selection{Port: 2}); c.LinkDowned != 255 || wide.Errors[agent.LinkDowned] != 300 {
		t.Errorf("the link went down %d times, or %d", c.LinkDowned, wide.Errors[agent.LinkDowned])
	}
}

func TestAFlapGivesTheEventsOfHardware(t *testing.T) {
	p := start(t)
	var got []adapter.Event
	p.Hosts[1].Devices[0].Watch(func(e adapter.Event, _ topology.PortNum) { got = append(got, e) })
	for _, unplugged := range []bool{true, false} {
		p.Agents.SetCable(p.to.ID, agent.Cable{Unplugged: unplugged})
		p.Settle()
	}
	if want := []adapter.Event{adapter.EventPortError, adapter.EventReregister, adapter.EventPortActive}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALinkTrainsToWhatAllAllow(t *testing.T) {
	p := start(t)
	expect := func(speed topology.Speed, width topology.Width) {
		t.Helper()
		p.Settle()
		want := topology.Link{Speed: speed, Width: width}
		info := mgmttest.Get[mad.PortInfo](p.Bench, p.to, mad.AttrPortInfo, 0)
		if info.Speed() != speed || info.WidthActive.Widest() != width || info.State != wire.PortActive || p.to.Rate()/1e8 != want.DataRate()/1e8 {
			t.Errorf("it is %v at %dx %v, or %d b/s; want %dx %v", info.State, info.WidthActive.Widest(), info.Speed(), p.to.Rate(), width, speed)
		}
	}
	p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.WidthEnabled = mad.WidthOf(2) })
	expect(topology.HDR, 4)
	p.changePort(p.leaf, 2, func(i *mad.PortInfo) { i.Physical = wire.Polling })
	expect(topology.HDR, 2)
	p.Agents.SetCable(p.to.ID, agent.Cable{Speed: topology.EDR})
	expect(topology.EDR, 2)
	p.Agents.SetCable(p.to.ID, agent.Cable{Width: 1})
	if p.Settle(); p.to.State() != wire.PortDown {
		t.Errorf("with no width in common it is %v", p.to.State())
	}
}

func TestPortsTakeOnlyTheNextState(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{None: true})
	for i, step := range []struct {
		node  string
		state wire.PortState
		want  mad.Status
	}{
		{"host0", wire.PortActive, mad.InvalidValue},
		{"host0", wire.PortArmed, mad.OK},
		{"host0", wire.PortActive, mad.InvalidValue}, // Its neighbour is not armed.
		{"leaf0", wire.PortArmed, mad.OK},
		{"host0", wire.PortActive, mad.OK},
		{"host0", wire.PortInitializing, mad.InvalidValue},
	} {
		m := mgmttest.Request(mad.DirectedRoute, mad.Set, mad.AttrPortInfo, 1, mad.PortInfo{State: step.state})
		mad.Route(m).Direct(nil)
		if got := b.Ask(b.End(step.node), mgmt.Address{}, m).Status(); got != step.want {
			t.Errorf("step %d has status %#x, want %#x", i, got, step.want)
		}
	}
}

func TestMKey(t *testing.T) {
	p := start(t)
	p.StopManagers()
	var traps []mad.TrapNumber
	must(p.leaf.Register(mgmt.Registration{Class: mad.LIDRouted, Version: 1, Methods: []mad.Method{mad.Trap}}, func(d *mgmt.Datagram) {
		traps = append(traps, mad.Decode[mad.Notice](d.Data()).Trap)
		p.leaf.Answer(d, mad.OK)
	}))
	const key, silence = 0x1234, 0xdead
	ask := func(method mad.Method, with mad.Key, info mad.PortInfo) mad.PortInfo {
		m := mgmttest.Request(mad.LIDRouted, method, mad.AttrPortInfo, 0, info)
		m.SetKey(with)
		if response := p.Ask(p.from, mgmttest.To(p.to), m); response != nil {
			return mad.Decode[mad.PortInfo](response.Data())
		}
		return mad.PortInfo{MKey: silence}
	}
	info := p.changePort(p.to, 0, func(i *mad.PortInfo) { i.MKey = key })
	info.State, info.Physical = 0, 0
	for protection, want := range []mad.Key{key, 0, silence} {
		info.MKeyProtection = mad.Protection(protection)
		ask(mad.Set, key, info)
		if got, set := ask(mad.Get, 7, info).MKey, ask(mad.Set, 7, info).MKey; got != want || set != silence {
			t.Errorf("at level %d a wrong key gets %#x and sets %#x", protection, got, set)
		}
	}
	if got := ask(mad.Get, key, info); got.MKey != key || got.MKeyViolations != 2 || !slices.Contains(traps, mad.BadMKey) {
		t.Errorf("the right key gets %#x, with %d violations and traps %v", got.MKey, got.MKeyViolations, traps)
	}

	info.MKeyLease = 20
	ask(mad.Set, key, info)
	before := ask(mad.Get, 7, info).MKey
	if p.Wait(20 * time.Second); before != silence || ask(mad.Get, 7, info).MKey != key {
		t.Error("the lease did not run out, or did so at once")
	}
}

func TestCableInfo(t *testing.T) {
	b := mgmttest.Start(t, "version: 1\nhosts: [a, b]\nlinks: [{ends: a -- b, length: 30m}]", fabric.Management{})
	read := func(host string, address uint16) []byte {
		info := mgmttest.Do(b, b.End(host), mad.DirectedRoute, mad.Get, mad.AttrCableInfo, 1, mad.CableInfo{Address: address, Device: 0x50, Size: 16})
		return info.Data[:16]
	}
	if got, serial := read("a", 146), string(read("a", 196)); string(got) != "\x1e\x00ibfab         " || serial != string(read("b", 196)) || serial[0] <= ' ' {
		t.Errorf("got %q, with serial %q", got, serial)
	}
}
