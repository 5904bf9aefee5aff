// Package routing gives a fabric its addresses and its forwarding tables.
//
// Its functions are pure: the same fabric gives the same result. They expect a
// fabric that has passed [topology.Fabric.Validate].
package routing

import (
	"fmt"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// LIDs holds the LID of every switch and every cabled adapter port.
type LIDs struct {
	ports []wire.LID // for each node in turn, its port 0 and then its other ports
	first []int32    // by NodeID: where the node's port 0 is in ports
	last  wire.LID
}

// AssignLIDs counts up from 1: first the cabled adapter ports, host by host, then the switches.
func AssignLIDs(f *topology.Fabric) (*LIDs, error) {
	l := &LIDs{first: make([]int32, len(f.Nodes)+1)}
	for id, n := range f.Nodes {
		l.first[id+1] = l.first[id] + int32(n.Ports) + 1
	}
	l.ports = make([]wire.LID, l.first[len(f.Nodes)])
	cabled := make([]bool, len(l.ports))
	for _, link := range f.Links {
		cabled[l.index(link.A)], cabled[l.index(link.B)] = true, true
	}

	used := 0
	for _, h := range f.Hosts {
		for _, id := range h.Adapters {
			for i := l.first[id]; i < l.first[id+1]; i++ {
				if cabled[i] {
					used++
					l.ports[i] = wire.LID(used)
				}
			}
		}
	}
	adapterPorts := used
	for id, n := range f.Nodes {
		if n.Kind == topology.Switch {
			used++
			for i := l.first[id]; i < l.first[id+1]; i++ {
				l.ports[i] = wire.LID(used)
			}
		}
	}
	if used > int(wire.MaxUnicastLID) {
		return nil, fmt.Errorf("%d adapter ports and %d switches need %d LIDs, but a subnet has %d; use fewer hosts",
			adapterPorts, used-adapterPorts, used, int(wire.MaxUnicastLID))
	}
	l.last = wire.LID(used)
	return l, nil
}

// Of returns the LID of a port. Every port of a switch, port 0 too, gives the
// switch's LID. An adapter port without a cable gives 0.
func (l *LIDs) Of(p topology.Port) wire.LID { return l.ports[l.index(p)] }

func (l *LIDs) index(p topology.Port) int32 { return l.first[p.Node] + int32(p.Num) }

// Count returns how many consecutive LIDs a port has, from [LIDs.Of] on.
func (l *LIDs) Count(p topology.Port) int { return min(1, int(l.Of(p))) }

// Last returns the highest LID in use.
func (l *LIDs) Last() wire.LID { return l.last }
