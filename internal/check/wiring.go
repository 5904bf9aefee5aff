package check

import (
	"cmp"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// wiring is a fabric laid out flat. Switches are numbered from 0, and each of
// their ports, port 0 too, is a channel: the direction of a link that leaves by it.
type wiring struct {
	fabric   *topology.Fabric
	switches []topology.NodeID
	number   []int32 // by NodeID: the switch's number, or none
	first    []int32 // by switch: the channel of its port 0; one more ends the last switch

	// By channel.
	owner []int32
	next  []int32 // the switch at the far end, or none
	link  []int32 // an index into the fabric's Links, or none
	far   []topology.Port

	ends     []end
	attached [][]int32 // by switch: the ends on it
	// parts are the sets of ends that cables join, largest first.
	parts  [][]int32
	partOf []int32 // by switch: a number that it shares with those it is joined to
}

const none = -1

// end is an adapter port, which sends and receives.
type end struct {
	port    topology.Port
	far     topology.Port
	cabled  bool
	sw      int32 // the switch that it is cabled to, or none
	channel int32 // the one that leads to it, if it is on a switch
	peer    int32 // the end that it is cabled straight to, or none
}

// adapterPorts lists the cabled adapter ports, host by host.
func adapterPorts(f *topology.Fabric) []topology.Port {
	var ports []topology.Port
	for _, l := range f.Links {
		for _, p := range [...]topology.Port{l.A, l.B} {
			if f.Nodes[p.Node].Kind == topology.Adapter {
				ports = append(ports, p)
			}
		}
	}
	rank, next := make([]int, len(f.Nodes)), 0
	for _, h := range f.Hosts {
		for _, id := range h.Adapters {
			rank[id], next = next, next+1
		}
	}
	slices.SortFunc(ports, func(a, b topology.Port) int {
		return cmp.Or(cmp.Compare(rank[a.Node], rank[b.Node]), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Num, b.Num))
	})
	return ports
}

func directions(l topology.Link) [2][2]topology.Port {
	return [2][2]topology.Port{{l.A, l.B}, {l.B, l.A}}
}

// layOut flattens f, with the given adapter ports as its ends. They need not have cables.
func layOut(f *topology.Fabric, ports []topology.Port) *wiring {
	w := &wiring{fabric: f, number: nones(len(f.Nodes)), first: []int32{0}}
	for id, n := range f.Nodes {
		if n.Kind != topology.Switch {
			continue
		}
		w.number[id] = int32(len(w.switches))
		w.switches = append(w.switches, topology.NodeID(id))
		for range int(n.Ports) + 1 {
			w.owner = append(w.owner, w.number[id])
		}
		w.first = append(w.first, int32(len(w.owner)))
	}
	w.next, w.link, w.far = nones(len(w.owner)), nones(len(w.owner)), make([]topology.Port, len(w.owner))

	endAt := make(map[topology.Port]int32, len(ports))
	for i, p := range ports {
		endAt[p] = int32(i)
		w.ends = append(w.ends, end{port: p, sw: none, channel: none, peer: none})
	}
	for i, l := range f.Links {
		for _, d := range directions(l) {
			near, far := d[0], d[1]
			if w.number[near.Node] != none {
				c := w.channel(near)
				w.next[c], w.link[c], w.far[c] = w.number[far.Node], int32(i), far
			} else if at, ok := endAt[near]; ok {
				e := &w.ends[at]
				e.far, e.cabled, e.sw = far, true, w.number[far.Node]
				if e.sw != none {
					e.channel = w.channel(far)
				} else if peer, ok := endAt[far]; ok {
					e.peer = peer
				}
			}
		}
	}
	w.attached = make([][]int32, len(w.switches))
	for i, e := range w.ends {
		if e.sw != none {
			w.attached[e.sw] = append(w.attached[e.sw], int32(i))
		}
	}
	w.findParts()
	return w
}

func nones(n int) []int32 { return slices.Repeat([]int32{none}, n) }

func (w *wiring) findParts() {
	w.partOf = nones(len(w.switches))
	for root := range int32(len(w.switches)) {
		if w.partOf[root] != none {
			continue
		}
		w.partOf[root] = root
		var part []int32
		for queue := []int32{root}; len(queue) > 0; queue = queue[1:] {
			part = append(part, w.attached[queue[0]]...)
			for _, t := range w.neighbours(queue[0]) {
				if t != none && w.partOf[t] == none {
					w.partOf[t] = root
					queue = append(queue, t)
				}
			}
		}
		if len(part) > 0 {
			w.parts = append(w.parts, part)
		}
	}
	for i, e := range w.ends {
		if e.peer > int32(i) {
			w.parts = append(w.parts, []int32{int32(i), e.peer})
		} else if e.cabled && e.sw == none && e.peer == none {
			w.parts = append(w.parts, []int32{int32(i)})
		}
	}
	slices.SortStableFunc(w.parts, func(a, b []int32) int { return cmp.Compare(len(b), len(a)) })
}

// neighbours returns, by port, the switch that each port of s leads to, or none.
func (w *wiring) neighbours(s int32) []int32 { return w.next[w.first[s]:w.first[s+1]] }

func (w *wiring) channel(p topology.Port) int32 { return w.first[w.number[p.Node]] + int32(p.Num) }

func (w *wiring) port(c int32) topology.Port {
	s := w.owner[c]
	return topology.Port{Node: w.switches[s], Num: topology.PortNum(c - w.first[s])}
}

// rate returns the data rate of a channel that has a cable.
func (w *wiring) rate(c int32) topology.Rate { return w.fabric.Links[w.link[c]].DataRate() }

func (w *wiring) switchName(s int32) string  { return w.fabric.Nodes[w.switches[s]].Name }
func (w *wiring) channelName(c int32) string { return w.fabric.PortName(w.port(c)) }
func (w *wiring) endName(e int32) string     { return w.fabric.PortName(w.ends[e].port) }

func orderedPairs(n int) int64 { return int64(n) * int64(n-1) }

func (w *wiring) pairs() int64 { return orderedPairs(len(w.ends)) }

// splitPairs counts the pairs that no tables could join.
func (w *wiring) splitPairs() int64 {
	n := w.pairs()
	for _, part := range w.parts {
		n -= orderedPairs(len(part))
	}
	return n
}
