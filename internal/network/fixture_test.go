package network

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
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

// rig is a network with a host on each of some links. Host i has LID i+1.
type rig struct {
	*Network
	hosts []*host
}

// newStar makes one switch.
func newStar(links ...topology.Link) *rig { return newStarOf(Config{}, links...) }

func newStarOf(config Config, links ...topology.Link) *rig { return newRing(config, nil, links...) }

// newRing makes a switch for each trunk, which leads to the next, and deals the
// hosts out to them. Host i has port i+1, and packets go round one way.
func newRing(config Config, trunks []topology.Link, links ...topology.Link) *rig {
	hosts, switches := len(links), max(1, len(trunks))
	// The spare port has no cable, and the LID after the hosts' leads to it.
	spare := topology.PortNum(hosts + 1)
	out, in := spare+1, spare+2
	at := func(i int, num topology.PortNum) topology.Port {
		return topology.Port{Node: topology.NodeID(hosts + i%switches), Num: num}
	}
	desc := &topology.Fabric{Nodes: slices.Concat(
		slices.Repeat([]topology.Node{{Kind: topology.Adapter, Ports: 1}}, hosts),
		slices.Repeat([]topology.Node{{Kind: topology.Switch, Ports: in, Latency: switchLatency}}, switches),
	)}
	for i, l := range links {
		l.A, l.B = topology.Port{Node: topology.NodeID(i), Num: 1}, at(i, topology.PortNum(i+1))
		desc.Links = append(desc.Links, l)
	}
	for i, l := range trunks {
		l.A, l.B = at(i, out), at(i+1, in)
		desc.Links = append(desc.Links, l)
	}

	r := &rig{Network: New(desc, event.NewClock(), rand.New(rand.NewPCG(1, 1)), config)}
	for i := range switches {
		r.Switch(at(i, 0).Node).Table = slices.Concat(routing.Table{0}, slices.Repeat(routing.Table{out}, hosts), routing.Table{spare})
	}
	for i, l := range desc.Links[:hosts] {
		h := &host{Port: r.Port(l.A)}
		h.LID, h.Endpoint = wire.LID(i+1), h
		h.far.Table[h.LID] = l.B.Num
		r.hosts = append(r.hosts, h)
	}
	return r
}

func times(n int, l topology.Link) []topology.Link { return slices.Repeat([]topology.Link{l}, n) }

func (r *rig) settle() {
	for r.Clock.Step() {
	}
}

func (r *rig) runUntil(t event.Time) {
	over := false
	r.Clock.At(t, event.Func(func() { over = true }))
	for !over {
		r.Clock.Step()
	}
}

// incast has each of the other hosts send to the first, which it returns.
func (r *rig) incast(packets int) *host {
	for _, h := range r.hosts[1:] {
		h.send(1, 0, packets)
	}
	return r.hosts[0]
}

func (r *rig) drops() map[incident.Reason]uint64 { return maps.Collect(r.Incidents.Totals) }

// wantEmptyBuffers checks a network at rest.
func (r *rig) wantEmptyBuffers(t rapid.TB) {
	t.Helper()
	for _, s := range r.switches {
		if s != nil && s.pooled != 0 {
			t.Errorf("switch %d still counts %d bytes", s.ID, s.pooled)
		}
	}
	for i := range r.ports {
		for l := range r.ports[i].lanes {
			if l.queued != 0 || l.pooled != 0 || l.inHeadroom != 0 || l.pauses != 0 {
				t.Errorf("VL %d of %v is left as %+v", l.vl, l.port.ID, *l)
			}
		}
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
	at    event.Time
	from  wire.LID
	psn   wire.PSN
	vl    wire.VL
	marks wire.Marks
}

func (h *host) send(to wire.LID, vl wire.VL, packets int) {
	h.runs[vl] = run{to: to, left: packets}
	h.Request(vl)
}

// sendOne sends a packet as it is given.
func (h *host) sendOne(p wire.Packet) {
	pkt := h.net.NewPacket()
	pkt.Packet = p
	h.Send(pkt)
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
	h.arrivals = append(h.arrivals, arrival{h.net.Clock.Now(), pkt.SLID, pkt.PSN, pkt.VL, pkt.Marks})
}

func (*host) Warm(*Packet, int) bool { return false }

// span returns the time from one arrival to a later one.
func (h *host) span(from, to int) event.Time { return h.arrivals[to].at - h.arrivals[from].at }

// marked counts the arrivals that have a mark.
func (h *host) marked(m wire.Marks) (n int) {
	for _, a := range h.arrivals {
		if a.marks.Has(m) {
			n++
		}
	}
	return n
}
