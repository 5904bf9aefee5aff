package agent

import (
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
)

var performanceHandlers = map[mad.AttrID]handler{
	mad.AttrClassPortInfo:        {handle: performanceClass, readOnly: true},
	mad.AttrPortCounters:         {handle: portCounters},
	mad.AttrPortCountersExtended: {handle: portCountersExtended},
	mad.AttrDiscardDetails:       {handle: details(inactiveDiscards, mtuDiscards)},
	mad.AttrReceiveErrorDetails:  {handle: details(physicalErrors, never, never, mappingErrors, never, loopingErrors)},
}

func performanceClass(r request) mad.Status {
	info := classInfo(r)
	if info.Capabilities, info.Capabilities2 = mad.Counts64Bits|mad.CountsWaiting, mad.CountsErrorsWide; r.sw != nil {
		info.Capabilities |= mad.CountsAllPorts
	}
	return reply(r, info)
}

func classInfo(r request) mad.ClassPortInfo {
	return mad.ClassPortInfo{BaseVersion: mad.BaseVersion, ClassVersion: r.Class().Version(), ResponseTime: responseTime}
}

// The counters of each attribute, in the order of the bits that select them.
var (
	errorCounters = []Counter{
		SymbolErrors, LinkRecoveries, LinkDowned, ReceiveErrors, RemoteErrors, RelayErrors, Discards,
		SendConstraintErrors, ReceiveConstraintErrors, IntegrityErrors, Overruns, VL15Dropped,
	}
	trafficCounters = []Counter{SentData, ReceivedData, SentPackets, ReceivedPackets, SentUnicast, ReceivedUnicast, SentMulticast, ReceivedMulticast}
	basicCounters   = slices.Concat(errorCounters, trafficCounters[:4], []Counter{Waiting})
	wideErrors      = slices.Concat(errorCounters, []Counter{Waiting, QP1Dropped})
)

// selected returns the counts of the ports that a request selects. A Set first resets those of some counters whose bit it has.
func (r *request) selected(s mad.Selection, bits uint64, resettable []Counter) (sum Counts, ok bool) {
	var ports []port
	switch p := r.port(s.Port); {
	case s.Port == mad.AllPorts && r.sw != nil:
		ports = r.ports
	case p == nil:
		return sum, false
	default:
		ports = r.ports[p.ID.Num:][:1]
	}
	for i := range ports {
		for bit, c := range resettable {
			if r.set && bits&(1<<bit) != 0 {
				ports[i].reset(c)
			}
		}
		for c, n := range ports[i].counts() {
			sum[c] += n
		}
	}
	return sum, true
}

// saturated returns a count, or the most that its field holds.
func saturated[T uint8 | uint16 | uint32](n uint64) T { return T(min(n, uint64(^T(0)))) }

func portCounters(r request) mad.Status {
	asked := given[mad.PortCounters](r)
	c, ok := r.selected(asked.Selection, uint64(asked.Counters)|uint64(asked.Counters2)<<16, basicCounters)
	if !ok {
		return mad.InvalidValue
	}
	return reply(r, mad.PortCounters{
		Selection: asked.Selection, Counters2: asked.Counters2,
		SymbolErrors: saturated[uint16](c[SymbolErrors]), LinkDowned: saturated[uint8](c[LinkDowned]),
		ReceiveErrors: saturated[uint16](c[ReceiveErrors]), RelayErrors: saturated[uint16](c[RelayErrors]), Discards: saturated[uint16](c[Discards]),
		SendConstraintErrors: saturated[uint8](c[SendConstraintErrors]), ReceiveConstraintErrors: saturated[uint8](c[ReceiveConstraintErrors]),
		SentData: saturated[uint32](c[SentData]), ReceivedData: saturated[uint32](c[ReceivedData]),
		SentPkts: saturated[uint32](c[SentPackets]), ReceivedPkts: saturated[uint32](c[ReceivedPackets]),
		Waiting: saturated[uint32](c[Waiting]),
	})
}

func portCountersExtended(r request) mad.Status {
	a := given[mad.PortCountersExtended](r)
	bits := uint64(uint8(a.Counters)) | uint64(a.Counters2)<<len(trafficCounters)
	c, ok := r.selected(a.Selection, bits, slices.Concat(trafficCounters, wideErrors))
	if !ok {
		return mad.InvalidValue
	}
	for i, which := range trafficCounters {
		a.Traffic[i] = c[which]
	}
	for i, which := range wideErrors {
		a.Errors[i] = c[which]
	}
	return reply(r, a)
}

func details(parts ...Counter) func(request) mad.Status {
	return func(r request) mad.Status {
		d := mad.Details{Selection: given[mad.Selection](r)}
		c, ok := r.selected(d.Selection, uint64(d.Counters), parts)
		if !ok {
			return mad.InvalidValue
		}
		for i, which := range parts {
			d.Counts[i] = saturated[uint16](c[which])
		}
		return reply(r, d)
	}
}
