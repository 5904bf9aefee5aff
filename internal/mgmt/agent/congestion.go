package agent

import (
	"slices"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/adapter/congestion"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

var congestionHandlers = map[mad.AttrID]handler{
	mad.AttrClassPortInfo:        {handle: func(r request) mad.Status { return reply(r, classInfo(r)) }, readOnly: true},
	mad.AttrCongestionInfo:       {handle: congestionInfo, readOnly: true},
	mad.AttrCongestionKeyInfo:    {handle: congestionKeyInfo},
	mad.AttrTimestamp:            {handle: func(r request) mad.Status { return reply(r, r.timestamp()) }, readOnly: true},
	mad.AttrCongestionLog:        {handle: congestionLog, readOnly: true, switches: true},
	mad.AttrSwitchCongestion:     {handle: switchCongestion, switches: true},
	mad.AttrSwitchPortCongestion: {handle: switchPortCongestion, switches: true},
	mad.AttrAdapterCongestion:    {handle: adapterCongestion, adapters: true},
	mad.AttrCongestionTable:      {handle: congestionTable, adapters: true},
}

const (
	congestionTick = 1024 * event.Nanosecond
	tableBlocks    = 2
)

func congestionInfo(r request) mad.Status {
	if r.sw != nil {
		return reply(r, mad.CongestionInfo{})
	}
	return reply(r, mad.CongestionInfo{TableBlocks: tableBlocks})
}

func congestionKeyInfo(r request) mad.Status {
	g := &r.ccGuard
	if info := given[mad.CongestionKeyInfo](r); r.set && info.RefuseGet {
		g.set(info.Key, mad.RefuseGet, info.Lease, info.Violations)
	} else if r.set {
		g.set(info.Key, mad.ShowKey, info.Lease, info.Violations)
	}
	return reply(r, mad.CongestionKeyInfo{Key: g.key, RefuseGet: g.protection == mad.RefuseGet, Lease: g.lease, Violations: g.violations})
}

func (r *request) timestamp() mad.Timestamp {
	return mad.Timestamp{Now: uint32(r.at.clock().Now() / congestionTick)}
}

// congestionLog counts the switch's marks, and says at which ports they were. It lists no packets.
func congestionLog(r request) mad.Status {
	log := mad.SwitchCongestionLog{Type: 1, Timestamp: r.timestamp()}
	var marks uint64
	for i := range r.ports {
		if n := r.ports[i].Congestion.Marks; n > 0 {
			marks += n
			log.Ports.Add(topology.PortNum(i))
		}
	}
	log.Events = saturated[uint16](marks)
	clear(r.Data())
	return reply(r, log)
}

func switchCongestion(r request) mad.Status {
	if c, to := &r.sw.congestion, given[mad.SwitchCongestion](r); r.set {
		if to.Valid&mad.SetsStarve != 0 && to.Starve != (mad.PortMask{}) { // No switch here holds back credits.
			return mad.InvalidValue
		}
		if c.Valid |= to.Valid; to.Valid&mad.SetsVictims != 0 {
			c.Victims = to.Victims
		}
		if to.Valid&mad.SetsThreshold != 0 {
			c.Threshold, c.PacketSize = to.Threshold, to.PacketSize
		}
		if to.Valid&mad.SetsMarkingRate != 0 {
			c.MarkingRate = to.MarkingRate
		}
		for i := range r.ports {
			r.ports[i].configure()
		}
	}
	return reply(r, r.sw.congestion)
}

func switchPortCongestion(r request) mad.Status {
	var block mad.PortCongestionBlock
	from := int(r.Modifier()&0xff) * len(block)
	if from > int(r.Ports) {
		return mad.InvalidValue
	}
	ports := r.ports[from:min(len(r.ports), from+len(block))]
	if to := given[mad.PortCongestionBlock](r); r.set {
		if slices.ContainsFunc(to[:], func(c mad.PortCongestion) bool { return c.Valid && c.Starves }) {
			return mad.InvalidValue
		}
		for i := range ports {
			if to[i].Valid {
				ports[i].change(func(t *portTables) { t.marking = to[i] })
			}
		}
	}
	for i := range ports {
		block[i] = ports[i].congestion()
	}
	return reply(r, block)
}

// congestion returns the settings of a switch's port: its own, or else the switch's.
func (p *port) congestion() mad.PortCongestion {
	if own := p.readTables().marking; own.Valid {
		return own
	}
	c := &p.node.sw.congestion
	return mad.PortCongestion{Valid: true, Threshold: c.Threshold, PacketSize: c.PacketSize, MarkingRate: c.MarkingRate}
}

// marking has each step of the threshold take a sixteenth off the queue at which a port marks, from a lane's credits.
func (p *port) marking() network.Marking {
	if p.node.sw == nil || p.congestion().Threshold == 0 {
		return network.Marking{}
	}
	c := p.congestion()
	queue := network.DefaultLaneBuffer * wire.Bytes(16-c.Threshold) / 16
	return network.Marking{
		Min: queue, Max: queue, Victims: p.node.sw.congestion.Victims.Has(p.ID.Num),
		Spared: 64 * wire.Bytes(c.PacketSize), Thinning: float64(c.MarkingRate) / (float64(c.MarkingRate) + 1),
	}
}

// becnSettings say how an adapter's port answers BECNs.
type becnSettings struct {
	mad.AdapterCongestion
	table [tableBlocks]mad.CongestionTableBlock
	last  uint16
}

func (p *port) becn() *becnSettings {
	if p.readTables().becn == nil {
		p.change(func(t *portTables) { t.becn = new(becnSettings) })
	}
	return p.tables.becn
}

func adapterCongestion(r request) mad.Status {
	b := r.at.becn()
	if to := given[mad.AdapterCongestion](r); r.set {
		b.BySL, b.Levels = to.BySL, b.Levels|to.Levels
		for sl := range to.Settings {
			if to.Levels&(1<<sl) != 0 {
				b.Settings[sl] = to.Settings[sl]
			}
		}
		r.at.end.Adapter.Policies = b.policies()
	}
	return reply(r, b.AdapterCongestion)
}

func congestionTable(r request) mad.Status {
	b, to, block := r.at.becn(), given[mad.CongestionTableBlock](r), r.Modifier()
	if block >= tableBlocks || r.set && int(to.Last) >= tableBlocks*len(to.Entries) {
		return mad.InvalidValue
	}
	if r.set {
		b.table[block], b.last = to, to.Last
		r.at.end.Adapter.Policies = b.policies()
	}
	return reply(r, mad.CongestionTableBlock{Last: b.last, Entries: b.table[block].Entries})
}

func (b *becnSettings) policies() *[wire.MaxSL + 1]*adapter.Policy {
	delays := make([]float64, b.last+1)
	for i := range delays {
		const size = len(b.table[0].Entries)
		d := b.table[i/size].Entries[i%size]
		delays[i] = float64(d.Multiplier) / float64(int(1)<<d.Shift)
	}
	var policies [wire.MaxSL + 1]*adapter.Policy
	for sl, s := range b.Settings {
		if s.Increase > 0 || s.Minimum > 0 {
			t := congestion.Table{Delays: delays, Increase: int(s.Increase), Least: min(int(s.Minimum), int(b.last)), Timer: event.Never}
			if s.Timer > 0 {
				t.Timer = event.Time(s.Timer) * congestionTick
			}
			policies[sl] = &adapter.Policy{Algorithm: t.Algorithm()}
		}
	}
	return &policies
}
