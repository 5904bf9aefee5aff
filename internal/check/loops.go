package check

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
)

const serviceLevels = 16

// waitGraph records which buffers wait for which. A buffer is one lane of a
// channel between switches, and is numbered channel*lanes + lane. A cycle is a credit loop.
type waitGraph struct {
	*wiring
	mapping routing.Lanes
	lanes   int
	// edges has, for each buffer, a bit for each buffer of the switch that it leads to.
	edges []uint64
	words int

	// Both are sets of lanes, by service level, and are used only with a mapping.
	entering [][serviceLevels]uint16 // by channel: those on which its switch's own ends send
	followed []followed              // by switch
}

// followed holds the lanes on which routes to the target of a round have left a switch.
type followed struct {
	round int32
	lanes [serviceLevels]uint16
}

func newWaitGraph(w *wiring, mapping routing.Lanes) *waitGraph {
	g := &waitGraph{wiring: w, mapping: mapping, lanes: 1}
	if mapping != nil {
		g.lanes = min(max(mapping.Count(), 1), 16)
		g.entering = make([][serviceLevels]uint16, len(w.owner))
		g.followed = make([]followed, len(w.switches))
	}
	for s := range int32(len(w.switches)) {
		g.words = max(g.words, (len(w.neighbours(s))*g.lanes+63)/64)
	}
	g.edges = make([]uint64, len(w.owner)*g.lanes*g.words)
	return g
}

// add records that a buffer waits for another, which is counted from the first of the next switch.
func (g *waitGraph) add(buffer, onward int32) {
	g.edges[int(buffer)*g.words+int(onward>>6)] |= 1 << (onward & 63)
}

// addRoute records the waits on the route from the ends on one switch to another end, lane by lane.
func (g *waitGraph) addRoute(steps []step, round, from, to int32) {
	first := steps[from].channel
	if first == none {
		return
	}
	sl := g.mapping.SL(g.switches[from], g.switches[g.ends[to].sw]) % serviceLevels
	entering := &g.entering[first][sl]
	if g.ends[to].sw == from {
		entering = new(uint16) // the target does not send, so the set holds for no other
	}
	if *entering == 0 {
		for _, e := range g.attached[from] {
			if e != to {
				*entering |= 1 << g.lane(from, g.ends[e].channel, first, sl)
			}
		}
	}
	for set := *entering; set != 0; set &= set - 1 {
		for s, lane := from, int32(bits.TrailingZeros16(set)); ; {
			f := &g.followed[s]
			if f.round != round {
				*f = followed{round: round}
			}
			in, next := steps[s].channel, steps[s].next
			out := steps[next].channel
			if out == none || f.lanes[sl]&(1<<lane) != 0 {
				break
			}
			f.lanes[sl] |= 1 << lane
			onward := g.lane(next, g.first[next]+int32(g.far[in].Num), out, sl)
			g.add(in*int32(g.lanes)+lane, (out-g.first[next])*int32(g.lanes)+onward)
			s, lane = next, onward
		}
	}
}

// lane returns the lane of a packet that crosses switch s, in by the port of one channel and out by another.
func (g *waitGraph) lane(s, in, out int32, sl wire.SL) int32 {
	vl := g.mapping.VL(g.switches[s], g.port(in).Num, g.port(out).Num, sl)
	return min(int32(vl), int32(g.lanes)-1)
}

// successors appends the buffers that b waits for.
func (g *waitGraph) successors(to []int32, b int32) []int32 {
	for i, word := range g.edges[int(b)*g.words:][:g.words] {
		for ; word != 0; word &= word - 1 {
			base := g.first[g.next[int(b)/g.lanes]] * int32(g.lanes)
			to = append(to, base+int32(i*64+bits.TrailingZeros64(word)))
		}
	}
	return to
}

// cycle returns the buffers of a credit loop in order, or nil.
func (g *waitGraph) cycle() []int32 {
	const unseen, open, done = 0, 1, 2
	colour := make([]uint8, len(g.owner)*g.lanes)
	var stack []int32 // a buffer to enter, or the complement of one to leave
	for root := range int32(len(colour)) {
		for stack = append(stack, root); len(stack) > 0; {
			b := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			switch {
			case b < 0:
				colour[^b] = done
			case colour[b] == open:
				return g.shortestCycle(b)
			case colour[b] == unseen:
				colour[b] = open
				stack = g.successors(append(stack, ^b), b)
			}
		}
	}
	return nil
}

// shortestCycle goes breadth first from a buffer that is on a cycle, since
// the one that a depth-first search finds can wander through the whole fabric.
func (g *waitGraph) shortestCycle(start int32) []int32 {
	from := nones(len(g.owner) * g.lanes)
	for queue := []int32{start}; from[start] == none; queue = queue[1:] {
		for _, b := range g.successors(nil, queue[0]) {
			if from[b] == none {
				from[b] = queue[0]
				queue = append(queue, b)
			}
		}
	}
	cycle := []int32{from[start]}
	for b := from[start]; b != start; b = from[b] {
		cycle = append(cycle, from[b])
	}
	slices.Reverse(cycle)
	lowest := slices.Index(cycle, slices.Min(cycle))
	return slices.Concat(cycle[lowest:], cycle[:lowest])
}

// creditLoop reports one loop, with an item for each of its links.
func (st *state) creditLoop() []Finding {
	var items []Item
	for _, b := range st.waits.cycle() {
		c, lane := int(b)/st.waits.lanes, int(b)%st.waits.lanes
		from := st.channelName(int32(c))
		message := from + " -> " + st.fabric.PortName(st.far[c])
		if st.waits.lanes > 1 {
			message += fmt.Sprintf(" on lane %d", lane)
		}
		items = append(items, Item{Message: message, Ports: []string{from}})
	}
	return group(CreditLoop, Error,
		fmt.Sprintf("the routes can deadlock, since %s for credits in a circle", counted(len(items), "link waits", "links wait")),
		"route with an engine that is free of credit loops, such as updn or ftree; --engine auto names one", items)
}
