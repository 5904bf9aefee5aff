package routing

import (
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// A checker follows tables as a packet would. It shares no code with the engines.
type checker struct {
	*topology.Fabric
	routes *Routes
	peers  [][]topology.Port // by node and port; Num is 0 without a cable
	ends   []topology.Port   // the end ports that are cabled to a switch, in order of node
}

func newChecker(f *topology.Fabric, r *Routes) *checker {
	c := &checker{Fabric: f, routes: r}
	for _, n := range f.Nodes {
		c.peers = append(c.peers, make([]topology.Port, int(n.Ports)+1))
	}
	for _, l := range f.Links {
		c.peers[l.A.Node][l.A.Num], c.peers[l.B.Node][l.B.Num] = l.B, l.A
	}
	for id, peers := range c.peers {
		for _, p := range peers {
			if p.Num != 0 && !c.isSwitch(topology.NodeID(id)) && c.isSwitch(p.Node) {
				c.ends = append(c.ends, c.peer(p))
			}
		}
	}
	return c
}

func (c *checker) peer(p topology.Port) topology.Port { return c.peers[p.Node][p.Num] }

func (c *checker) isSwitch(id topology.NodeID) bool { return c.Nodes[id].Kind == topology.Switch }

// walk returns the ports that a packet leaves by from a switch on, and whether it arrives.
func (c *checker) walk(from topology.NodeID, to topology.Port, offset int) (path []topology.Port, arrived bool) {
	lid := int(c.routes.LIDs.Of(to)) + offset
	for at := from; c.isSwitch(at) && len(path) <= len(c.Nodes); {
		out := topology.Port{Node: at, Num: c.routes.Tables[at][lid]}
		if out.Num == 0 {
			return path, out == to
		}
		if out.Num > c.Nodes[at].Ports || c.peer(out).Num == 0 {
			break
		}
		if path, at = append(path, out), c.peer(out).Node; c.peer(out) == to {
			return path, true
		}
	}
	return path, false
}

// distances returns the hops from a switch to each switch that it is connected to.
func (c *checker) distances(from topology.NodeID) map[topology.NodeID]int {
	dist := map[topology.NodeID]int{from: 0}
	for queue := []topology.NodeID{from}; len(queue) > 0; queue = queue[1:] {
		for _, p := range c.peers[queue[0]] {
			if _, known := dist[p.Node]; !known && p.Num != 0 && c.isSwitch(p.Node) {
				dist[p.Node], queue = dist[queue[0]]+1, append(queue, p.Node)
			}
		}
	}
	return dist
}

// reachability wants a path from each switch to every LID that it is connected to, and no entry for the others.
func (c *checker) reachability(shortest bool) error {
	targets := slices.Clone(c.ends)
	var switches []topology.NodeID
	for id := range topology.NodeID(len(c.Nodes)) {
		if c.isSwitch(id) {
			switches, targets = append(switches, id), append(targets, topology.Port{Node: id})
		} else if c.routes.Tables[id] != nil {
			return fmt.Errorf("%s has a table", c.Nodes[id].Name)
		}
	}
	for _, from := range switches {
		dist := c.distances(from)
		for _, to := range targets {
			want, connected := dist[to.Node]
			if to.Num != 0 {
				want, connected = dist[c.peer(to).Node]
				want++
			}
			for offset := range max(1, c.routes.LIDs.Count(to)) {
				path, arrived := c.walk(from, to, offset)
				if arrived != connected || !arrived && len(path) > 0 || arrived && shortest && len(path) != want {
					return fmt.Errorf("from %s to %s+%d: connected %t, arrived %t by %v", c.Nodes[from].Name, c.PortName(to), offset, connected, arrived, path)
				}
			}
		}
	}
	return nil
}

// hasCreditLoop reports whether the buffers that paths between end ports hold and wait for form a cycle.
func (c *checker) hasCreditLoop() bool {
	type channel struct {
		topology.Port
		lane wire.VL
	}
	waits := make(map[channel][]channel)
	for _, from := range c.ends {
		for _, to := range c.ends {
			for offset := range c.routes.LIDs.Count(to) {
				held := channel{Port: from}
				path, _ := c.walk(c.peer(from).Node, to, offset)
				for _, out := range path {
					next := channel{Port: out}
					if lanes := c.routes.Lanes; lanes != nil {
						next.lane = lanes.VL(out.Node, c.peer(held.Port).Num, out.Num, lanes.SL(c.peer(from).Node, c.peer(to).Node))
					}
					if next.lane > 0 && int(next.lane) >= c.routes.Lanes.Count() {
						return true // there is no such buffer to wait for
					}
					if !slices.Contains(waits[held], next) {
						waits[held] = append(waits[held], next)
					}
					held = next
				}
			}
		}
	}
	open, done := make(map[channel]bool), make(map[channel]bool)
	var loops func(channel) bool
	loops = func(ch channel) bool {
		if open[ch] {
			return !done[ch]
		}
		open[ch] = true
		found := slices.ContainsFunc(waits[ch], loops)
		done[ch] = true
		return found
	}
	for ch := range waits {
		if loops(ch) {
			return true
		}
	}
	return false
}

// loads counts the pairs of end ports on each directed link between switches.
func (c *checker) loads(offset int) map[topology.Port]int {
	sources := make(map[topology.NodeID]int)
	for _, p := range c.ends {
		sources[c.peer(p).Node]++
	}
	loads := make(map[topology.Port]int)
	for from, n := range sources {
		for _, to := range c.ends {
			if path, arrived := c.walk(from, to, offset); arrived {
				for _, p := range path[:len(path)-1] {
					loads[p] += n
				}
			}
		}
	}
	return loads
}

func (c *checker) worstLoad() (worst int) {
	for _, n := range c.loads(0) {
		worst = max(worst, n)
	}
	return worst
}

// worstShift returns the most flows on a link when each adapter sends to the one a fixed number after it.
func (c *checker) worstShift() (worst int) {
	ports := slices.DeleteFunc(slices.Clone(c.ends), func(p topology.Port) bool { return c.Nodes[p.Node].Kind != topology.Adapter })
	for shift := 1; shift < len(ports); shift++ {
		flows := make(map[topology.Port]int)
		for i, from := range ports {
			path, _ := c.walk(c.peer(from).Node, ports[(i+shift)%len(ports)], 0)
			for _, p := range path {
				flows[p]++
				worst = max(worst, flows[p])
			}
		}
	}
	return worst
}
