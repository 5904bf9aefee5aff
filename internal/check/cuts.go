package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// A cut is a link or a switch without which some adapters cannot reach the others.
type cut struct {
	item Item
	ends int // those that it parts from the largest piece
}

// cutFinder is Tarjan's search for bridges and articulation points, with the switches weighed by their ends.
type cutFinder struct {
	*tiers
	clock        int32
	entered, low []int32
	total        map[int32]int // ends, by part
	// Both lists are of cuts with ends on either side.
	bridges, joints []cut
}

// piece is what a switch's failure leaves joined.
type piece struct {
	ends   int
	bridge bool // it hangs on one link
}

func singlePoints(t *tiers) []Finding {
	n := len(t.switches)
	f := cutFinder{tiers: t, entered: make([]int32, n), low: make([]int32, n), total: make(map[int32]int)}
	for s, ends := range t.attached {
		f.total[t.partOf[s]] += len(ends)
	}
	for s := range int32(n) {
		if f.entered[s] == 0 {
			f.search(s, none)
		}
	}
	items := make(map[Severity][]Item)
	for _, cuts := range [][]cut{f.joints, f.bridges} {
		slices.SortStableFunc(cuts, func(a, b cut) int { return cmp.Compare(b.ends, a.ends) })
		exposed := 0
		for _, c := range cuts {
			exposed += c.ends
		}
		// Where much of the fabric has no second path, it was designed so.
		severity := Warning
		if 2*exposed >= len(t.ends) || !t.redundant() {
			severity = Info
		}
		for _, c := range cuts {
			items[severity] = append(items[severity], c.item)
		}
	}
	summary := func(s Severity) string {
		return counted(len(items[s]), "link or switch has", "links or switches have") + " no backup"
	}
	return slices.Concat(
		group(SinglePoint, Warning, summary(Warning), "restore or add a second path, as the rest of the fabric has", items[Warning]),
		group(SinglePoint, Info, summary(Info), "add a second path if the fabric must outlast such a failure", items[Info]))
}

// redundant is false for designs that plainly have single points: a preset's shape, or a tree with one root.
func (t *tiers) redundant() bool {
	if !t.tree {
		return t.fabric.Shape == topology.NoShape && t.leaves > 2
	}
	top := slices.Max(t.tier)
	return slices.Contains(t.tier[slices.Index(t.tier, top)+1:], top)
}

// search visits s, which was reached over a link, and returns the ends on it and on the switches first reached from it.
func (f *cutFinder) search(s, over int32) int {
	f.clock++
	f.entered[s], f.low[s] = f.clock, f.clock
	total, own := f.total[f.partOf[s]], len(f.attached[s])
	below, rest := own, total-own
	var pieces []piece
	for c := f.first[s]; c < f.first[s+1]; c++ {
		n := f.next[c]
		if n == none || f.link[c] == over {
			continue
		}
		if f.entered[n] != 0 {
			f.low[s] = min(f.low[s], f.entered[n])
			continue
		}
		ends := f.search(n, f.link[c])
		below += ends
		f.low[s] = min(f.low[s], f.low[n])
		if f.low[n] < f.entered[s] || ends == 0 {
			continue
		}
		rest -= ends
		bridge := f.low[n] > f.entered[s]
		pieces = append(pieces, piece{ends, bridge})
		if parted := min(ends, total-ends); bridge && parted > 0 {
			ports := []string{f.channelName(c), f.fabric.PortName(f.far[c])}
			f.bridges = append(f.bridges, newCut("the link "+ports[0]+" -- "+ports[1], ports, parted))
		}
	}
	if rest > 0 {
		pieces = append(pieces, piece{rest, f.low[s] == f.entered[s]})
	}
	// A switch at the end of a bridge adds nothing to the bridge's own report.
	if len(pieces) > 2 || len(pieces) == 2 && !pieces[0].bridge && !pieces[1].bridge {
		largest := slices.MaxFunc(pieces, func(a, b piece) int { return cmp.Compare(a.ends, b.ends) })
		name := f.switchName(s)
		f.joints = append(f.joints, newCut("the switch "+name, []string{name}, total-own-largest.ends))
	}
	return below
}

func newCut(what string, ports []string, ends int) cut {
	message := fmt.Sprintf("without %s, %s cut off from the rest", what, counted(ends, "adapter port is", "adapter ports are"))
	return cut{Item{Message: message, Ports: ports}, ends}
}
