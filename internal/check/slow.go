package check

import (
	"fmt"
	"math"

	"github.com/ibfab/ibfab/topology"
)

// role is what a link does: it joins two tiers, of which adapters are the lowest.
// Links are compared only with those of their role, since a design may give each tier its own speed.
type role struct{ lower, upper int32 }

const adapterTier = -1

// census counts links by data rate.
type census map[topology.Rate]int

func (c census) total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

// speeds knows the rates of the links of each role, on each switch and in the whole fabric.
type speeds struct {
	*tiers
	counts  map[speedsKey]census
	fastest []topology.Rate // by switch
	example map[topology.Rate]topology.Link
}

type speedsKey struct {
	role role
	sw   int32 // none for the whole fabric
}

// roleOf returns false for a channel that leads to neither a switch nor an adapter.
func (t *tiers) roleOf(c int32) (role, bool) {
	switch n := t.next[c]; {
	case n != none && t.tree:
		a, b := t.tier[t.owner[c]], t.tier[n]
		return role{min(a, b), max(a, b)}, true
	case n != none:
		return role{}, true
	default:
		return role{lower: adapterTier}, t.link[c] != none && t.fabric.Nodes[t.far[c].Node].Kind == topology.Adapter
	}
}

// listed is true for one channel of each link on a switch.
func (w *wiring) listed(c int32) bool { return w.next[c] == none || c < w.channel(w.far[c]) }

func slowLinks(t *tiers) []Finding {
	sp := speeds{t, make(map[speedsKey]census), make([]topology.Rate, len(t.switches)), make(map[topology.Rate]topology.Link)}
	note := func(key speedsKey, rate topology.Rate) {
		if sp.counts[key] == nil {
			sp.counts[key] = census{}
		}
		sp.counts[key][rate]++
	}
	for c := range int32(len(t.owner)) {
		if r, ok := t.roleOf(c); ok {
			s, rate := t.owner[c], t.rate(c)
			sp.fastest[s], sp.example[rate] = max(sp.fastest[s], rate), t.fabric.Links[t.link[c]]
			note(speedsKey{r, s}, rate)
			if t.listed(c) {
				note(speedsKey{r, none}, rate)
			}
		}
	}
	var items []Item
	for c := range int32(len(t.owner)) {
		r, ok := t.roleOf(c)
		if !ok || !t.listed(c) {
			continue
		}
		if usual := sp.expected(c, r); t.rate(c) < usual && !sp.meant(c, r, usual) {
			l, ports := t.fabric.Links[t.link[c]], []string{t.channelName(c), t.fabric.PortName(t.far[c])}
			if t.next[c] == none {
				ports[0], ports[1] = ports[1], ports[0]
			}
			items = append(items, Item{Ports: ports, Message: fmt.Sprintf("%s -- %s runs at %s, not %s",
				ports[0], ports[1], speedName(l), speedName(sp.example[usual]))})
		}
	}
	return group(SlowLink, Warning,
		counted(len(items), "link is slower or narrower than its neighbours", "links are slower or narrower than their neighbours"),
		"reseat or replace the cable, and see with ibportstate what both ends support and have enabled", items)
}

// expected returns the rate that a link's neighbours have, as far as its switches show that they can run at it.
func (sp speeds) expected(c int32, r role) topology.Rate {
	usual, _ := commonest(sp.counts[speedsKey{r, none}])
	limit := topology.Rate(math.MaxInt64)
	for _, s := range [...]int32{sp.owner[c], sp.next[c]} {
		if s == none {
			continue
		}
		// An old leaf slows only its own hosts. An old spine slows everybody, and is worth a word.
		if r.lower == adapterTier || r.lower == r.upper || sp.tier[s] == r.lower {
			limit = min(limit, sp.fastest[s])
		}
		// One faster link is no standard for the others.
		if local, n := commonest(sp.counts[speedsKey{r, s}]); n > 1 {
			usual = max(usual, local)
		}
	}
	return min(usual, limit)
}

// meant reports whether so many links are as slow as this one that they are a class of equipment and no fault.
func (sp speeds) meant(c int32, r role, usual topology.Rate) bool {
	if sp.fabric.Links[sp.link[c]].Width == 1 {
		return false // what a link falls back to when lanes fail
	}
	rate := sp.rate(c)
	all, local := sp.counts[speedsKey{r, none}], sp.counts[speedsKey{r, sp.owner[c]}]
	if r.lower != adapterTier {
		return all[rate] >= 8 && 4*all[rate] >= all.total()
	}
	everywhere := all[rate] >= 4 && 10*all[rate] >= all.total()
	here := local[rate] >= 4 && 4*local[rate] >= local.total() && 4*rate >= usual
	return everywhere || here
}

func speedName(l topology.Link) string { return fmt.Sprintf("%dx %s", l.Width, l.Speed) }
