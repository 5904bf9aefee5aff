package check

import (
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

// fate is how a packet's way through the tables ends.
type fate uint8

const (
	arrives fate = iota
	noEntry
	deadPort
	wrongPort
	circles
	fates
)

// state is what following every route of a fabric shows.
type state struct {
	*wiring
	routes *routing.Routes
	tables []routing.Table // by switch

	// Hops and load are those of the routes to each port's first LID.
	hops   []int64 // pairs, by the links between them
	load   []int64 // routes, by channel
	losses [][fates]loss
	waits  *waitGraph
}

// loss is the pairs that one switch loses in one way, with the first as an example.
type loss struct {
	pairs int64
	to    target
	out   topology.PortNum
}

// target is one LID of an end. LID 0 means that it has none.
type target struct {
	end         int32
	lid         int32
	alternative bool // not the first LID of its end
}

// step is what one switch does with the packets for the target in hand.
type step struct {
	round   int32 // the rest is of an earlier target unless this is the walker's round
	channel int32 // the one to the next switch, or none
	next    int32
	hops    int32 // links to the target, or the switch that loses the packet if it does not arrive
	routes  int32
	fate    fate
}

// A walker follows the routes to one target at a time. They form a tree,
// so it visits a switch once for each target and never looks at a pair.
type walker struct {
	*state
	sources []int32 // the switches with ends
	round   int32
	steps   []step
	order   []int32 // the switches visited, each after the one that it forwards to
	path    []int32
	lostTo  []int32 // by switch: the last end that its own were found not to reach
}

// survey follows the routes between all ends.
func survey(w *wiring, routes *routing.Routes) *state {
	n := len(w.switches)
	st := &state{
		wiring: w, routes: routes, tables: make([]routing.Table, n),
		hops: make([]int64, n+2), load: make([]int64, len(w.owner)),
		losses: make([][fates]loss, n), waits: newWaitGraph(w, routes.Lanes),
	}
	k := walker{state: st, steps: make([]step, n), lostTo: nones(n)}
	for s, id := range w.switches {
		if int(id) < len(routes.Tables) {
			st.tables[s] = routes.Tables[id]
		}
		if len(w.attached[s]) > 0 {
			k.sources = append(k.sources, int32(s))
		}
	}
	var targets []target
	for i, e := range w.ends {
		if e.peer != none {
			st.hops[1]++
		}
		if e.sw == none {
			continue
		}
		for offset := range max(1, routes.LIDs.Count(e.port)) {
			targets = append(targets, target{int32(i), int32(routes.LIDs.Of(e.port)) + int32(offset), offset > 0})
		}
	}

	// A table is a row, and a walk reads a column. Turning a block at a time spares a cache miss an entry.
	const block = 64
	columns := make([]topology.PortNum, block*n)
	for len(targets) > 0 {
		batch := targets[:min(block, len(targets))]
		targets = targets[len(batch):]
		for s, table := range st.tables {
			for i, t := range batch {
				columns[i*n+s] = entry(table, t.lid)
			}
		}
		for i, t := range batch {
			k.walk(t, columns[i*n:(i+1)*n])
		}
	}
	return st
}

func entry(t routing.Table, lid int32) topology.PortNum {
	if lid == 0 || int(lid) >= len(t) {
		return routing.NoRoute
	}
	return t[lid]
}

// walk follows every route to t. The column holds each switch's entry for it.
func (k *walker) walk(t target, column []topology.PortNum) {
	to := k.ends[t.end]
	k.round++
	k.order = k.order[:0]
	for _, s := range k.sources {
		senders := len(k.attached[s])
		if s == to.sw {
			senders--
		}
		if senders == 0 || k.partOf[s] != k.partOf[to.sw] {
			continue
		}
		k.follow(s, to.channel, column)
		if k.routes.Lanes != nil {
			k.waits.addRoute(k.steps, k.round, s, t.end)
		}
		switch at := &k.steps[s]; {
		case at.fate != arrives && k.lostTo[s] != t.end:
			k.lostTo[s] = t.end
			l := &k.losses[at.hops][at.fate]
			if l.pairs == 0 {
				l.to, l.out = t, column[at.hops]
			}
			l.pairs += int64(senders)
		case at.fate == arrives && !t.alternative:
			at.routes += int32(senders)
			k.hops[at.hops+1] += int64(senders)
		}
	}
	for i := len(k.order) - 1; i >= 0; i-- {
		at := &k.steps[k.order[i]]
		if at.channel == none {
			continue
		}
		next := &k.steps[at.next]
		k.load[at.channel] += int64(at.routes)
		next.routes += at.routes
		if k.routes.Lanes == nil && next.channel != none {
			k.waits.add(at.channel, next.channel-k.first[at.next])
		}
	}
}

// follow goes from s to the last channel, to a fault, or to a switch whose fate is known, and fills in the steps.
func (k *walker) follow(s, last int32, column []topology.PortNum) {
	path := k.path[:0]
	for k.steps[s].round != k.round {
		// Until its fate is known, coming back to a switch means going in a circle.
		at := &k.steps[s]
		*at = step{round: k.round, channel: none, hops: s, fate: circles}
		c := k.first[s] + int32(column[s])
		switch {
		case column[s] == routing.NoRoute:
			at.fate = noEntry
		case c >= k.first[s+1]:
			at.fate = deadPort
		case k.next[c] != none:
			at.channel, at.next = c, k.next[c]
			path = append(path, s)
			s = at.next
			continue
		case c == last:
			at.fate, at.hops = arrives, 1
		case column[s] == 0 || k.link[c] != none:
			at.fate = wrongPort
		default:
			at.fate = deadPort
		}
		k.order = append(k.order, s)
	}
	outcome, hops := k.steps[s].fate, k.steps[s].hops
	for i := len(path) - 1; i >= 0; i-- {
		if outcome == arrives {
			hops++
		}
		k.steps[path[i]].fate, k.steps[path[i]].hops = outcome, hops
		k.order = append(k.order, path[i])
	}
	k.path = path
}

func (st *state) unreachable() int64 {
	n := st.splitPairs()
	for _, losses := range st.losses {
		for _, l := range losses {
			n += l.pairs
		}
	}
	return n
}

func (st *state) hopFigures() Hops {
	var h Hops
	var pairs, sum int64
	for hops, n := range st.hops {
		if n == 0 {
			continue
		}
		if pairs == 0 {
			h.Min = hops
		}
		h.Max = hops
		pairs += n
		sum += n * int64(hops)
	}
	h.Mean, h.Pairs = mean(sum, pairs), st.hops[:h.Max+1]
	return h
}

func (st *state) loadFigures() Load {
	var l Load
	var channels, sum int64
	for c, routes := range st.load {
		if st.next[c] == none {
			continue
		}
		if channels == 0 || routes < l.Min {
			l.Min = routes
		}
		if routes > l.Max {
			l.Max, l.Worst = routes, st.channelName(int32(c))
		}
		channels++
		sum += routes
	}
	l.Mean = mean(sum, channels)
	return l
}

func mean(sum, n int64) float64 { return float64(sum) / float64(max(n, 1)) }
