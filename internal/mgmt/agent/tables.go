package agent

import (
	"cmp"
	"slices"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// arbitrationCap is the entries of each of a port's two tables.
const arbitrationCap = 8

// portTables are a port's partitions, lanes and congestion settings.
type portTables struct {
	pKeys     []wire.PKey  // of a switch's external port
	slToVL    wire.LaneMap // of an adapter's port
	low, high [arbitrationCap]mad.LaneWeight

	marking mad.PortCongestion
	becn    *becnSettings // made on first use
}

var powerOnTables = func() (t portTables) {
	t.pKeys = adapter.PowerOnPKeys
	for sl := range t.slToVL {
		t.slToVL[sl] = wire.VL(sl % network.DataLanes)
	}
	for vl := range t.low {
		t.low[vl], t.high[vl] = mad.LaneWeight{VL: wire.VL(vl), Weight: 1}, mad.LaneWeight{VL: wire.VL(vl)}
	}
	return t
}()

// readTables returns the port's tables, which may be shared.
func (p *port) readTables() *portTables { return cmp.Or(p.tables, &powerOnTables) }

// change changes the port's tables, and so what it does with packets.
func (p *port) change(f func(*portTables)) {
	if p.tables == nil {
		p.tables = new(powerOnTables)
	}
	f(p.tables)
	p.configure()
}

// configure tells the port's data path all that has been set. A port that has only the defaults keeps its fast path.
func (p *port) configure() {
	if p.ID.Num == 0 {
		return
	}
	t, s := p.readTables(), &p.stored
	settings := network.Settings{
		Lanes: s.lanes.Count(), MTU: s.mtu, SLToVL: t.slToVL, Arbitration: t.arbitration(),
		PKeys: t.pKeys, EnforceInbound: s.enforceInbound, EnforceOutbound: s.enforceOutbound, Marking: p.marking(),
	}
	if s.lanes == powerOn.lanes && s.mtu == powerOn.mtu && !s.enforceInbound && !s.enforceOutbound && settings.Marking.Max == 0 &&
		t.slToVL == powerOnTables.slToVL && t.low == powerOnTables.low && t.high == powerOnTables.high {
		p.Configure(nil)
	} else {
		p.Configure(new(settings))
	}
}

// arbitration gives each lane the sum of its weights. A lane with any weight in the high table goes by that alone.
func (t *portTables) arbitration() (a network.Arbitration) {
	for _, e := range t.high {
		if e.VL < network.DataLanes && e.Weight > 0 {
			a.High |= 1 << e.VL
			a.Weights[e.VL] += network.WeightUnit * wire.Bytes(e.Weight)
		}
	}
	for _, e := range t.low {
		if e.VL < network.DataLanes && a.High&(1<<e.VL) == 0 {
			a.Weights[e.VL] += network.WeightUnit * wire.Bytes(e.Weight)
		}
	}
	return a
}

func pKeyTable(r request) mad.Status {
	var block mad.PKeyBlock
	p, from := r.at, int(r.Modifier()&0xffff)*len(block)
	if r.sw != nil {
		p = r.port(topology.PortNum(r.Modifier() >> 16))
	}
	if p == nil || from >= adapter.PKeyTableLen {
		return mad.InvalidValue
	}
	var table [adapter.PKeyTableLen]wire.PKey
	if copy(table[:], p.pKeys()); r.set {
		block = given[mad.PKeyBlock](r)
		copy(table[from:], block[:])
		p.setPKeys(trimZeros(table[:]))
	}
	return reply(r, mad.PKeyBlock(table[from:]))
}

func (p *port) pKeys() []wire.PKey {
	if p.isEnd() {
		return p.end.PKeys
	}
	return p.readTables().pKeys
}

func (p *port) setPKeys(keys []wire.PKey) {
	if slices.Equal(keys, p.pKeys()) {
		return
	}
	if own := slices.Clone(keys); p.isEnd() {
		p.end.PKeys = own
		p.announce(adapter.EventPKeyChange)
	} else {
		p.change(func(t *portTables) { t.pKeys = own })
	}
}

func vlArbitration(r request) mad.Status {
	p, part := r.at, mad.ArbitrationPart(r.Modifier()>>16)
	if r.sw != nil {
		p = r.port(topology.PortNum(r.Modifier()))
	}
	if p == nil || part != mad.LowPriority && part != mad.HighPriority {
		return mad.InvalidValue
	}
	table := func(t *portTables) []mad.LaneWeight {
		if part == mad.HighPriority {
			return t.high[:]
		}
		return t.low[:]
	}
	if r.set {
		block := given[mad.ArbitrationBlock](r)
		p.change(func(t *portTables) { copy(table(t), block[:]) })
	}
	var block mad.ArbitrationBlock
	copy(block[:], table(p.readTables()))
	return reply(r, block)
}

func slToVL(r request) mad.Status {
	if r.sw == nil {
		if r.set {
			r.at.change(func(t *portTables) { t.slToVL = given[mad.SLToVL](r).Lanes })
		}
		return reply(r, mad.SLToVL{Lanes: r.at.readTables().slToVL})
	}
	modifier := r.Modifier()
	in, out := topology.PortNum(modifier>>8), topology.PortNum(modifier)
	if in > r.Ports || out > r.Ports {
		return mad.InvalidValue
	}
	if r.set {
		maps, lanes := r.sw.ownLaneMaps(r.Ports), given[mad.SLToVL](r).Lanes
		meant := func(num topology.PortNum, all mad.Modifier) (first, last int) {
			if modifier&all != 0 {
				return 0, int(r.Ports)
			}
			return int(num), int(num)
		}
		for i, lastIn := meant(in, mad.AllInputs); i <= lastIn; i++ {
			for o, lastOut := meant(out, mad.AllOutputs); o <= lastOut; o++ {
				maps.maps[i*maps.ports+o] = lanes
			}
		}
	}
	return reply(r, mad.SLToVL{Lanes: r.sw.lanes(in, out)})
}

// laneMaps are a switch's maps from each port to each.
type laneMaps struct {
	ports int
	maps  []wire.LaneMap
}

// VL implements [network.LaneMaps].
func (m *laneMaps) VL(_ topology.NodeID, in, out topology.PortNum, sl wire.SL) wire.VL {
	return m.maps[int(in)*m.ports+int(out)][sl]
}

func (s *switchState) lanes(in, out topology.PortNum) wire.LaneMap {
	lanes := powerOnTables.slToVL
	for sl := 0; s.Lanes != nil && sl < len(lanes); sl++ {
		lanes[sl] = s.Lanes.VL(s.ID, in, out, wire.SL(sl))
	}
	return lanes
}

func (s *switchState) ownLaneMaps(ports topology.PortNum) *laneMaps {
	if n := int(ports) + 1; s.laneMaps == nil {
		m := &laneMaps{n, make([]wire.LaneMap, n*n)}
		for i := range m.maps {
			m.maps[i] = s.lanes(topology.PortNum(i/n), topology.PortNum(i%n))
		}
		s.laneMaps, s.Lanes = m, m
	}
	return s.laneMaps
}
