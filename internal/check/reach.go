package check

import (
	"cmp"
	"fmt"
	"slices"
)

// plannedSplit returns the pairs that are apart by design, as in a fabric of
// several planes: every part joins several hosts, and one of them joins all.
func (w *wiring) plannedSplit() int64 {
	hostOf := nones(len(w.fabric.Nodes))
	for h, host := range w.fabric.Hosts {
		for _, id := range host.Adapters {
			hostOf[id] = int32(h)
		}
	}
	all, most := make(map[int32]bool), 0
	for _, part := range w.parts {
		hosts := make(map[int32]bool)
		for _, e := range part {
			h := hostOf[w.ends[e].port.Node]
			hosts[h], all[h] = true, true
		}
		if len(hosts) < 2 {
			return 0
		}
		most = max(most, len(hosts))
	}
	if most < len(all) {
		return 0
	}
	return w.splitPairs()
}

// splitFindings reports the ends that no cables join. Planned is what [wiring.plannedSplit] gave before any failure.
func (w *wiring) splitFindings(planned int64) []Finding {
	var lost, apart []Item
	for i, e := range w.ends {
		if !e.cabled {
			name := w.endName(int32(i))
			lost = append(lost, Item{Message: name, Ports: []string{name}})
		}
	}
	findings := group(CutOff, Error, counted(len(lost), "adapter port loses its link", "adapter ports lose their links"),
		"no rerouting helps: drain these hosts first, or give them a second port on another switch", lost)
	if len(w.parts) < 2 {
		return findings
	}
	cabled := len(w.ends) - len(lost)
	pairs := orderedPairs(cabled) - (w.pairs() - w.splitPairs())
	for _, part := range w.parts[1:] {
		var names []string
		for _, e := range part {
			names = append(names, w.endName(e))
		}
		where := "on no switch"
		if s := w.ends[part[0]].sw; s != none {
			where = "around " + w.switchName(s)
		}
		apart = append(apart, Item{Ports: names, Message: fmt.Sprintf("%s %s, apart from the %d of the largest part: %s",
			counted(len(part), "adapter port", "adapter ports"), where, len(w.parts[0]), some(names))})
	}
	if pairs <= planned && w.plannedSplit() > 0 {
		return append(findings, group(Split, Info,
			fmt.Sprintf("the fabric is %d separate planes, so %d pairs have no path, though all hosts reach each other", len(w.parts), pairs),
			"nothing, if the planes are meant to be separate subnets", apart)...)
	}
	return append(findings, group(Split, Error,
		fmt.Sprintf("the fabric is in %d parts that no cable joins, so %d pairs have no path", len(w.parts), pairs),
		"no tables can mend this: restore or add links between the parts", apart)...)
}

// tableFindings reports the pairs that cables join and the tables do not, by the switch at fault.
func (st *state) tableFindings() []Finding {
	const resweep = "have the subnet manager sweep again; if the tables come from a file, dump them and the topology at the same time"
	var findings []Finding
	for _, fault := range []struct {
		fate  fate
		kind  Kind
		cause string
	}{
		{circles, ForwardingLoop, "are forwarded in a circle"},
		{wrongPort, WrongPort, "are delivered to the wrong port"},
		{deadPort, DeadPort, "are sent to a port that has no link"},
		{noEntry, MissingRoute, "meet a table that has no entry for them"},
	} {
		var culprits []int32
		var pairs int64
		for s := range st.losses {
			if n := st.losses[s][fault.fate].pairs; n > 0 {
				culprits = append(culprits, int32(s))
				pairs += n
			}
		}
		slices.SortStableFunc(culprits, func(a, b int32) int {
			return cmp.Compare(st.losses[b][fault.fate].pairs, st.losses[a][fault.fate].pairs)
		})
		var items []Item
		for _, s := range culprits {
			items = append(items, st.describeLoss(s, fault.fate))
		}
		summary := fmt.Sprintf("the packets of %s %s", counted(pairs, "pair", "pairs"), fault.cause)
		findings = append(findings, group(fault.kind, Error, summary, resweep, items)...)
	}
	return findings
}

func (st *state) describeLoss(s int32, f fate) Item {
	l := st.losses[s][f]
	name, to := st.switchName(s), st.endName(l.to.end)
	at := fmt.Sprintf("%s:%d", name, l.out)
	var what string
	switch c := st.first[s] + int32(l.out); {
	case len(st.tables[s]) == 0:
		at, what = name, "it has no table"
	case f == noEntry:
		at, what = name, fmt.Sprintf("it has no entry for %s (LID %d)", to, l.to.lid)
	case l.out == 0:
		at, what = name, fmt.Sprintf("it takes %s (LID %d) for itself", to, l.to.lid)
	case f == deadPort:
		what = fmt.Sprintf("it sends %s (LID %d) out of %s", to, l.to.lid, at)
	default:
		what = fmt.Sprintf("it sends %s (LID %d) out of %s to %s", to, l.to.lid, at, st.fabric.PortName(st.far[c]))
	}
	return Item{Message: fmt.Sprintf("%s loses %s: %s", name, counted(l.pairs, "pair", "pairs"), what), Ports: []string{at, to}}
}
