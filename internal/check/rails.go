package check

import (
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// railPort is a port of a host that has several. Its rail is its name within the host.
type railPort struct {
	end  end
	rail string
}

// wrongRails finds the odd adapter on a leaf that otherwise serves the same adapter of every host.
func wrongRails(w *wiring) []Finding {
	hosts := railPorts(w)
	counts, totals := make([]map[string]int, len(w.switches)), make([]int, len(w.switches))
	for _, ports := range hosts {
		for _, p := range ports {
			if counts[p.end.sw] == nil {
				counts[p.end.sw] = make(map[string]int)
			}
			counts[p.end.sw][p.rail]++
			totals[p.end.sw]++
		}
	}
	railOf, served := make([]string, len(w.switches)), make(map[string]bool)
	for s := range counts {
		if rail, n := commonest(counts[s]); n >= 2 && 3*n >= 2*totals[s] {
			railOf[s], served[rail] = rail, true
		}
	}

	var items []Item
	for _, ports := range hosts {
		for _, p := range ports {
			s := p.end.sw
			if railOf[s] == "" || railOf[s] == p.rail || !served[p.rail] || counts[s][p.rail] > max(1, totals[s]/4) {
				continue
			}
			// A host that has no adapter by the leaf's name may only name its adapters otherwise.
			i := slices.IndexFunc(ports, func(q railPort) bool { return q.rail == railOf[s] })
			if i < 0 {
				continue
			}
			item := Item{Ports: []string{w.fabric.PortName(p.end.port), w.fabric.PortName(p.end.far)}}
			item.Message = fmt.Sprintf("%s is on %s, where %d of %d adapters are %s",
				item.Ports[0], item.Ports[1], counts[s][railOf[s]], totals[s], railOf[s])
			if other := ports[i].end; railOf[other.sw] == p.rail {
				item.Message += "; swap it with " + w.fabric.PortName(other.port)
			}
			items = append(items, item)
		}
	}
	return group(WrongRail, Warning, counted(len(items), "adapter is", "adapters are")+" on the wrong rail",
		"move each cable to the leaf of its rail: collectives otherwise cross the spines", items)
}

// railPorts returns, for each host with several ports on switches, those ports.
func railPorts(w *wiring) [][]railPort {
	ends := make(map[topology.NodeID][]end)
	for _, e := range w.ends {
		if e.sw != none {
			ends[e.port.Node] = append(ends[e.port.Node], e)
		}
	}
	var hosts [][]railPort
	for _, h := range w.fabric.Hosts {
		var ports []railPort
		for position, id := range h.Adapters {
			for _, e := range ends[id] {
				rail := w.fabric.Nodes[id].Device
				if rail == "" {
					rail = fmt.Sprintf("ibfab%d", position)
				}
				if e.port.Num > 1 {
					rail += fmt.Sprintf(":%d", e.port.Num)
				}
				ports = append(ports, railPort{e, rail})
			}
		}
		if len(ports) > 1 {
			hosts = append(hosts, ports)
		}
	}
	return hosts
}
