package chooser

import (
	"slices"

	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func init() {
	register("adaptive", Kind{Reorders: true, New: func(*param.Set) network.Chooser { return adaptive{} }})
}

// adaptive sends each unordered packet to the port that will be free first. The others follow the table.
type adaptive struct{}

func (adaptive) Oblivious() bool { return false }

func (adaptive) Choose(s *network.Switch, pkt *network.Packet, ports []topology.PortNum) topology.PortNum {
	if !pkt.Marks.Has(wire.Unordered) {
		if static := s.Static(pkt.DLID); slices.Contains(ports, static) {
			return static
		}
		return ecmp{}.Choose(s, pkt, ports)
	}
	// Starting anywhere keeps switches from all favouring the same ports.
	return s.Idlest(ports, s.Lot(pkt).Among(len(ports)), pkt.VL)
}
