package network

import (
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Stoppage is a lane of a switch's port whose packets wait for its receiver.
type Stoppage struct {
	Port   topology.Port
	VL     wire.VL
	Queued wire.Bytes
}

// Jam explains why packets stay in the switches of a network that has come to
// rest. It returns lanes, each of which waits for the next to empty. They form
// a cycle, or else end at an adapter that takes nothing. It returns none if no packet waits.
func (n *Network) Jam() (lanes []Stoppage, cycle bool) {
	var start *lane
	waitsFor := map[*lane]*lane{}
	for i := range n.ports {
		for l := range n.ports[i].lanes {
			if l.head == nil || !l.port.onSwitch {
				continue
			}
			if start == nil {
				start = l
			}
			for pkt := l.head; pkt != nil; pkt = pkt.next {
				if waitsFor[pkt.holds] == nil && n.FlowControl <= PFC {
					waitsFor[pkt.holds] = l
				}
			}
		}
	}
	var path []*lane
	for l := start; l != nil; l = waitsFor[l] {
		if i := slices.Index(path, l); i >= 0 {
			path, cycle = path[i:], true
			break
		}
		path = append(path, l)
	}
	for _, l := range path {
		lanes = append(lanes, Stoppage{l.port.ID, l.vl, l.queued})
	}
	return lanes, cycle
}
