package fabric

import (
	"github.com/ibfab/ibfab/topology"
)

// subnet is a part of a fabric that hangs together. An adapter forwards nothing, so it joins no two.
type subnet struct {
	// seat is where its manager runs: on its first switch, as if that were a managed one, or else on an adapter.
	seat     topology.Port
	endPorts []topology.Port
}

// subnets returns them in the order of their seats. A switch without a cable is none.
func subnets(desc *topology.Fabric) []subnet {
	isSwitch := func(p topology.Port) bool { return desc.Nodes[p.Node].Kind == topology.Switch }
	neighbours := make([][]topology.Port, len(desc.Nodes)) // of switches
	var all, cables []subnet
	for _, l := range desc.Links {
		for _, ends := range [...][2]topology.Port{{l.A, l.B}, {l.B, l.A}} {
			if isSwitch(ends[0]) {
				neighbours[ends[0].Node] = append(neighbours[ends[0].Node], ends[1])
			}
		}
		if !isSwitch(l.A) && !isSwitch(l.B) {
			cables = append(cables, subnet{l.A, []topology.Port{l.A, l.B}})
		}
	}
	seen := make([]bool, len(desc.Nodes))
	for id := range desc.Nodes {
		if seen[id] || len(neighbours[id]) == 0 {
			continue
		}
		seat := topology.Port{Node: topology.NodeID(id)}
		ports := []topology.Port{seat}
		seen[id] = true
		for i := 0; i < len(ports); i++ {
			for _, far := range neighbours[ports[i].Node] {
				if !isSwitch(far) {
					ports = append(ports, far)
				} else if !seen[far.Node] {
					seen[far.Node], ports = true, append(ports, topology.Port{Node: far.Node})
				}
			}
		}
		all = append(all, subnet{seat, ports})
	}
	return append(all, cables...)
}
