// Package routing gives a fabric its addresses and its forwarding tables.
//
// Its functions are pure: the same fabric gives the same result. They expect a
// fabric that has passed [topology.Fabric.Validate].
package routing

import (
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// MaxLMC is the highest LMC that a port can have.
const MaxLMC topology.LMC = 7

// LIDs holds the LIDs of every switch and every cabled end port.
type LIDs struct {
	blocks []block // for each node in turn, its port 0 and then its other ports
	first  []int32 // by NodeID: where the node's port 0 is in blocks
	last   wire.LID
}

// A block is the 2ⁿ consecutive LIDs of one port.
type block struct {
	base wire.LID
	lmc  topology.LMC
}

func (b block) count() int {
	if b.base == 0 {
		return 0
	}
	return 1 << b.lmc
}

// AssignLIDs keeps the LIDs and LMCs of a dump where they are valid and not
// taken by an earlier port. The other ports get the lowest that are free: first
// the adapters, host by host, then routers and aggregators, then the switches.
func AssignLIDs(f *topology.Fabric) (*LIDs, error) { return assignLIDs(f, 0) }

// assignLIDs also gives every adapter port the LMC asked for, unless that is 0.
func assignLIDs(f *topology.Fabric, lmc topology.LMC) (*LIDs, error) {
	if lmc > MaxLMC {
		return nil, fmt.Errorf("there is no LMC %d; use 0 to %d", lmc, MaxLMC)
	}
	l := &LIDs{first: make([]int32, len(f.Nodes)+1)}
	for id, n := range f.Nodes {
		l.first[id+1] = l.first[id] + int32(n.Ports) + 1
	}
	l.blocks = make([]block, l.first[len(f.Nodes)])

	taken := make([]bool, int(wire.MaxUnicastLID)+1)
	taken[0] = true
	claim := func(p topology.Port, base int, lmc topology.LMC) bool {
		end := base + 1<<lmc
		if lmc > MaxLMC || base%(1<<lmc) != 0 || end > len(taken) || slices.Contains(taken[base:end], true) {
			return false
		}
		for lid := base; lid < end; lid++ {
			taken[lid] = true
		}
		l.blocks[l.index(p)] = block{wire.LID(base), lmc}
		l.last = max(l.last, wire.LID(end-1))
		return true
	}
	wanted := func(p topology.Port) topology.LMC {
		if f.Nodes[p.Node].Kind == topology.Adapter {
			return lmc
		}
		return 0
	}

	ports := l.addressed(f)
	for _, p := range ports {
		if a := f.Nodes[p.Node].Address(p.Num); wanted(p) == 0 || wanted(p) == a.LMC {
			claim(p, int(a.LID), a.LMC)
		}
	}
	var next [MaxLMC + 1]int // by LMC: no block of that size is free below
	for _, p := range ports {
		for n := wanted(p); l.Of(p) == 0 && !claim(p, next[n], n); next[n] += 1 << n {
			if next[n] >= len(taken) {
				return nil, outOfLIDs(f, ports, lmc)
			}
		}
	}
	for id, n := range f.Nodes {
		if n.Kind == topology.Switch {
			for i := l.first[id] + 1; i < l.first[id+1]; i++ {
				l.blocks[i] = l.blocks[l.first[id]]
			}
		}
	}
	return l, nil
}

// addressed returns the ports that need LIDs, in the order that they get them.
func (l *LIDs) addressed(f *topology.Fabric) []topology.Port {
	cabled := make([]bool, len(l.blocks))
	for _, link := range f.Links {
		cabled[l.index(link.A)], cabled[l.index(link.B)] = true, true
	}
	var ports, switches []topology.Port
	add := func(id topology.NodeID) {
		for num := range f.Nodes[id].Ports {
			if p := (topology.Port{Node: id, Num: num + 1}); cabled[l.index(p)] {
				ports = append(ports, p)
			}
		}
	}
	for _, h := range f.Hosts {
		for _, id := range h.Adapters {
			add(id)
		}
	}
	for id, n := range f.Nodes {
		if n.Kind == topology.Switch {
			switches = append(switches, topology.Port{Node: topology.NodeID(id)})
		} else if n.Kind != topology.Adapter {
			add(topology.NodeID(id))
		}
	}
	return append(ports, switches...)
}

func outOfLIDs(f *topology.Fabric, ports []topology.Port, lmc topology.LMC) error {
	switches, need := 0, 0
	for _, p := range ports {
		need++
		if kind := f.Nodes[p.Node].Kind; kind == topology.Switch {
			switches++
		} else if kind == topology.Adapter {
			need += 1<<lmc - 1
		}
	}
	remedy := "use fewer hosts"
	if lmc > 0 {
		remedy = fmt.Sprintf("use an LMC below %d", lmc)
	}
	return fmt.Errorf("%d end ports and %d switches need %d LIDs, but a subnet has %d; %s",
		len(ports)-switches, switches, need, int(wire.MaxUnicastLID), remedy)
}

// Of returns the first LID of a port. Every port of a switch, port 0 too, gives
// the switch's LID. An end port without a cable gives 0.
func (l *LIDs) Of(p topology.Port) wire.LID { return l.blocks[l.index(p)].base }

func (l *LIDs) index(p topology.Port) int32 { return l.first[p.Node] + int32(p.Num) }

// Count returns how many consecutive LIDs a port has, from [LIDs.Of] on.
func (l *LIDs) Count(p topology.Port) int { return l.blocks[l.index(p)].count() }

// Last returns the highest LID in use.
func (l *LIDs) Last() wire.LID { return l.last }

// LMC returns the logarithm of [LIDs.Count], which is what a port holds.
func (l *LIDs) LMC(p topology.Port) topology.LMC { return l.blocks[l.index(p)].lmc }
