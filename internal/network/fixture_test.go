package network

import (
	"math/rand/v2"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

const (
	cable         = 50 * time.Nanosecond
	switchLatency = 100 * time.Nanosecond
	// packetSize is a full packet from LRH to VCRC, which takes 65 credits.
	packetSize = 4096 + 26
)

// link is a cable of four lanes.
func link(speed topology.Speed, latency time.Duration) topology.Link {
	return topology.Link{Speed: speed, Width: 4, Latency: latency}
}

// serialisation is how long a full packet takes to enter a link.
func serialisation(l topology.Link) event.Time {
	return packetSize * 8 * event.Second / event.Time(l.DataRate())
}

// star is one switch, with a host on each link. Host i has LID i+1.
type star struct {
	*Network
	hosts []*host
}

func newStar(links ...topology.Link) *star { return newStarOf(Config{}, links...) }

func newStarOf(config Config, links ...topology.Link) *star {
	hub := topology.NodeID(len(links))
	desc := &topology.Fabric{Links: links}
	table := routing.Table{0}
	for i := range links {
		desc.Nodes = append(desc.Nodes, topology.Node{Kind: topology.Adapter, Ports: 1})
		links[i].A, links[i].B = topology.Port{Node: topology.NodeID(i), Num: 1}, topology.Port{Node: hub, Num: topology.PortNum(i + 1)}
		table = append(table, links[i].B.Num)
	}
	spare := topology.PortNum(len(links) + 1) // a port without a cable, to which the next LID leads
	table = append(table, spare)
	desc.Nodes = append(desc.Nodes, topology.Node{Kind: topology.Switch, Ports: spare, Latency: switchLatency})

	s := &star{Network: New(desc, event.NewClock(), rand.New(rand.NewPCG(1, 1)), config)}
	s.Switch(hub).Table = table
	for i := range links {
		h := &host{Port: s.Port(links[i].A)}
		h.LID, h.Endpoint = wire.LID(i+1), h
		s.hosts = append(s.hosts, h)
	}
	return s
}

func (s *star) settle() {
	for s.Clock.Step() {
	}
}

// host sends runs of full packets, and notes what it receives.
type host struct {
	*Port
	runs     [DataLanes]run
	arrivals []arrival
}

type run struct {
	to   wire.LID
	left int
	psn  wire.PSN
}

type arrival struct {
	at   event.Time
	from wire.LID
	psn  wire.PSN
}

func (h *host) send(to wire.LID, vl wire.VL, packets int) {
	h.runs[vl] = run{to: to, left: packets}
	h.Request(vl)
}

func (h *host) Next(vl wire.VL) *Packet {
	r := &h.runs[vl]
	if r.left == 0 {
		return nil
	}
	pkt := h.net.NewPacket()
	pkt.Opcode, pkt.Len, pkt.DLID, pkt.SL, pkt.PSN = wire.WriteMiddle, 4096, r.to, wire.SL(vl), r.psn
	r.left, r.psn = r.left-1, r.psn+1
	return pkt
}

func (h *host) Receive(pkt *Packet) {
	h.arrivals = append(h.arrivals, arrival{h.net.Clock.Now(), pkt.SLID, pkt.PSN})
}

func (*host) Warm(*Packet, int) bool { return false }

// span returns the time from one arrival to a later one.
func (h *host) span(from, to int) event.Time { return h.arrivals[to].at - h.arrivals[from].at }
