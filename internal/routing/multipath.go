package routing

import (
	"encoding/binary"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// NextHops is a switch's table for ECMP and adaptive routing: every port that
// begins a shortest path. The zero value has none.
type NextHops struct {
	home   []leaf  // by LID
	groups []group // by leaf
	ports  []topology.PortNum
	own    leaf
}

// A leaf numbers the switches that have hosts, from 1.
type leaf uint16

// A group is a run of ports: its start, and in the low byte its length.
type group uint32

// Of returns the ports that lead to a host's LID: none if it is cabled to this
// switch, where the [Table] knows the port, or if it cannot be reached.
func (n *NextHops) Of(lid wire.LID) []topology.PortNum {
	if int(lid) >= len(n.home) || n.home[lid] == 0 || n.home[lid] == n.own {
		return nil
	}
	g := n.groups[n.home[lid]-1]
	return n.ports[g>>8:][:g&0xff]
}

// Multipath returns the next hops of each switch, by NodeID. In a tree the
// paths go up and then down. Elsewhere they can form a cycle of buffers.
func Multipath(f *topology.Fabric, lids *LIDs) []NextHops {
	g := newGraph(f, lids)
	all := make([]NextHops, len(f.Nodes))
	home := make([]leaf, int(lids.Last())+1)
	var leaves []vertex
	for _, v := range g.vertices() {
		if g.hosts(v) == 0 {
			continue
		}
		leaves = append(leaves, v)
		all[g.nodes[v]].own = leaf(len(leaves))
		for _, e := range g.endpoints[v][hostPorts] {
			for i := range e.count() {
				home[int(e.base)+i] = leaf(len(leaves))
			}
		}
	}

	var known portGroups
	groups := make([]group, len(g.nodes)*len(leaves))
	for i, target := range leaves {
		g.shortestHops(target, func(v vertex, ports []byte) { groups[int(v)*len(leaves)+i] = known.add(ports) })
	}

	// The switches of a tier mostly agree, and one table for all of them stays in the cache.
	tables := map[string][]group{}
	for v, id := range g.nodes {
		n, table := &all[id], groups[v*len(leaves):][:len(leaves)]
		if n.own != 0 {
			table[n.own-1] = table[int(n.own)%len(table)] // never read, and would set the table apart
		}
		key, _ := binary.Append(nil, binary.LittleEndian, table) // Fixed sizes cannot fail.
		if tables[string(key)] == nil {
			tables[string(key)] = append([]group{}, table...)
		}
		n.home, n.groups, n.ports = home, tables[string(key)], known.ports
	}
	return all
}

// shortestHops visits each switch that reaches the target, with the ports that lead nearer to it.
func (g *graph) shortestHops(target vertex, visit func(v vertex, ports []byte)) {
	distance := make([]int32, len(g.nodes)) // plus one, so that zero is unseen
	distance[target] = 1
	queue, ports := append(make([]vertex, 0, len(g.nodes)), target), []byte{}
	for i := 0; i < len(queue); i++ {
		v := queue[i]
		ports = ports[:0]
		for _, e := range g.edgesOf(v) {
			switch d := distance[e.to]; {
			case d == 0:
				distance[e.to] = distance[v] + 1
				queue = append(queue, e.to)
			case d < distance[v]:
				ports = append(ports, byte(e.port))
			}
		}
		visit(v, ports)
	}
}

// portGroups stores each set of ports once.
type portGroups struct {
	ports []topology.PortNum
	index map[string]group
}

func (p *portGroups) add(ports []byte) group {
	g, ok := p.index[string(ports)]
	if !ok {
		if p.index == nil {
			p.index = map[string]group{}
		}
		g = group(len(p.ports)<<8 | len(ports))
		p.index[string(ports)] = g
		for _, num := range ports {
			p.ports = append(p.ports, topology.PortNum(num))
		}
	}
	return g
}
