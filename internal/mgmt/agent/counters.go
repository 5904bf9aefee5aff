package agent

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Counter is one of a port's counters (16.1.3.5).
type Counter int

// The counters. Up to Waiting they are in the order of PortCounters.
const (
	SymbolErrors Counter = iota
	LinkRecoveries
	LinkDowned
	ReceiveErrors
	RemoteErrors
	RelayErrors
	Discards
	SendConstraintErrors
	ReceiveConstraintErrors
	IntegrityErrors
	Overruns
	VL15Dropped
	SentData // in words of 4 bytes, from the LRH to the ICRC
	ReceivedData
	SentPackets
	ReceivedPackets
	Waiting // for credits, in ticks of 4 ns
	QP1Dropped
	SentUnicast
	ReceivedUnicast
	SentMulticast
	ReceivedMulticast

	// Parts of Discards, of ReceiveErrors and of RelayErrors.
	inactiveDiscards
	mtuDiscards
	physicalErrors
	mappingErrors
	loopingErrors

	never // what nothing here causes
	counterKinds
)

// Counts has the value of each counter.
type Counts [counterKinds]uint64

const tick = 4 * event.Nanosecond

// Counts returns a port's counters since each was last reset.
func (a *Agents) Counts(id topology.Port) Counts { return a.port(id).counts() }

func (p *port) counts() Counts {
	c := p.totals()
	for i := 0; p.resetAt != nil && i < len(c); i++ {
		c[i] -= min(c[i], p.resetAt[i])
	}
	return c
}

func (p *port) reset(which Counter) {
	if p.resetAt == nil {
		p.resetAt = new(Counts)
	}
	p.resetAt[which] = p.totals()[which]
}

// totals reads what the data path has counted. A port has received what its neighbour has sent.
func (p *port) totals() (c Counts) {
	if p.Link == nil {
		return c
	}
	peer := p.Peer()
	lost := p.Network().Incidents.Count(peer.ID, incident.Lost)
	c[LinkDowned], c[Waiting] = uint64(p.link.downed), uint64(p.Blocked()/tick)
	c[SymbolErrors] = p.count(incident.Corrupted)
	c[physicalErrors] = c[SymbolErrors] + lost
	c[ReceiveErrors] = c[physicalErrors]
	c[mappingErrors], c[loopingErrors] = p.count(incident.NoRoute), p.count(incident.Looping)
	c[RelayErrors] = c[mappingErrors] + c[loopingErrors]
	c[inactiveDiscards], c[mtuDiscards] = p.count(incident.LinkDown, incident.PortNotActive), p.count(incident.NeighbourMTU)
	c[Discards] = c[inactiveDiscards] + c[mtuDiscards] + p.count(incident.NoLane, incident.MulticastStorm)
	c[SendConstraintErrors], c[ReceiveConstraintErrors] = p.count(incident.OutboundPartition), p.count(incident.InboundPartition)

	c[SentData], c[SentPackets], c[SentMulticast] = words(p.Sent), p.Sent.Packets, p.SentMulticast
	c[ReceivedData], c[ReceivedPackets], c[ReceivedMulticast] = words(peer.Sent), peer.Sent.Packets, peer.SentMulticast
	c[SentUnicast], c[ReceivedUnicast] = c[SentPackets]-c[SentMulticast], c[ReceivedPackets]-c[ReceivedMulticast]
	return c
}

func words(t network.Traffic) uint64 { return (t.Bytes - wire.VCRCLen*t.Packets) / 4 }
