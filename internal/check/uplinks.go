package check

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// unevenUplinks compares each switch of a tree with its siblings.
func unevenUplinks(t *tiers) []Finding {
	byMissing := make(map[int][]Item)
	for _, f := range t.families() {
		for _, s := range f.members {
			if item, uneven := f.judge(s); uneven {
				missing := f.usual - len(t.uplinks(s))
				byMissing[missing] = append(byMissing[missing], item)
			}
		}
	}
	var items []Item
	for _, missing := range slices.Backward(slices.Sorted(maps.Keys(byMissing))) {
		items = append(items, byMissing[missing]...)
	}
	return group(UnevenUplinks, Warning,
		counted(len(items), "switch has fewer or less even uplinks than its peers", "switches have fewer or less even uplinks than their peers"),
		"look for cables that are down, missing or in the wrong switch; until then the remaining uplinks carry more", items)
}

// siblings returns the sets of switches that hang under the same switches, such as the leaves of a pod.
func (t *tiers) siblings() [][]int32 {
	if !t.tree {
		return nil
	}
	var groups [][]int32
	grouped, passed := make([]bool, len(t.switches)), make([]bool, len(t.switches))
	for _, first := range t.upwards {
		if grouped[first] || len(t.uplinks(first)) == 0 {
			continue
		}
		grouped[first] = true
		members := []int32{first}
		for i := 0; i < len(members); i++ {
			for _, c := range t.uplinks(members[i]) {
				parent := t.next[c]
				if passed[parent] {
					continue
				}
				passed[parent] = true
				for _, n := range t.neighbours(parent) {
					if n != none && t.tier[n] == t.tier[first] && !grouped[n] {
						grouped[n] = true
						members = append(members, n)
					}
				}
			}
		}
		slices.Sort(members)
		groups = append(groups, members)
	}
	return groups
}

// family is what is usual among siblings.
type family struct {
	*tiers
	members []int32
	usual   int           // uplinks
	worst   float64       // the worst oversubscription of those with that many
	shares  map[int32]int // by parent: the links that most siblings have to it
	ports   []int32       // those that most siblings use for uplinks
}

// families holds siblings to their own standard, or to their tier's if they all seem to have lost a parent.
func (t *tiers) families() []family {
	var all []family
	byTier := make(map[int32][]family)
	for _, siblings := range t.siblings() {
		tier := t.tier[siblings[0]]
		byTier[tier] = append(byTier[tier], newFamily(t, siblings))
	}
	for _, tier := range slices.Sorted(maps.Keys(byTier)) {
		norm := typical(byTier[tier])
		for _, f := range byTier[tier] {
			if f.bereft(norm) {
				f.usual, f.worst, f.ports = norm.usual, norm.worst, norm.ports
			}
			all = append(all, f)
		}
	}
	return all
}

// typical returns the most oversubscribed of the families that have the commonest number of uplinks.
func typical(families []family) (norm family) {
	counts := make(map[int]int)
	for _, f := range families {
		counts[f.usual]++
	}
	usual, _ := commonest(counts)
	for _, f := range families {
		if f.usual == usual && f.worst >= norm.worst {
			norm = f
		}
	}
	return norm
}

// bereft tells a family that has lost a parent from one that was built with fewer:
// it is more oversubscribed than the norm, and the ports for the missing uplinks are empty.
func (f family) bereft(norm family) bool {
	if f.usual >= norm.usual || 2*f.usual <= norm.usual || f.worst <= norm.worst {
		return false
	}
	empty := 0
	for _, port := range norm.ports {
		if !slices.ContainsFunc(f.members, func(s int32) bool { return !f.vacant(s, port) }) {
			empty++
		}
	}
	return empty >= norm.usual-f.usual
}

func (t *tiers) vacant(s, port int32) bool {
	c := t.first[s] + port
	return c < t.first[s+1] && t.link[c] == none
}

func newFamily(t *tiers, siblings []int32) family {
	f := family{tiers: t, members: siblings, shares: make(map[int32]int)}
	totals, ports, shares := make(map[int]int), make(map[int32]int), make(map[int32]map[int]int)
	for _, s := range siblings {
		up := t.uplinks(s)
		totals[len(up)]++
		for _, c := range up {
			ports[c-t.first[s]]++
		}
		for parent, n := range t.parents(s) {
			if shares[parent] == nil {
				shares[parent] = make(map[int]int)
			}
			shares[parent][n]++
		}
	}
	f.usual, _ = commonest(totals)
	for _, s := range siblings {
		if len(t.uplinks(s)) == f.usual {
			f.worst = max(f.worst, t.ratio(s))
		}
	}
	for parent, counts := range shares {
		if share, n := commonest(counts); 2*n >= len(siblings) {
			f.shares[parent] = share
		}
	}
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		if 2*ports[port] >= len(siblings) {
			f.ports = append(f.ports, port)
		}
	}
	return f
}

// parents counts the links from s to each switch above it.
func (t *tiers) parents(s int32) map[int32]int {
	links := make(map[int32]int)
	for _, c := range t.uplinks(s) {
		links[t.next[c]]++
	}
	return links
}

func (f family) judge(s int32) (Item, bool) {
	up, links := f.uplinks(s), f.parents(s)
	var short, extra []string
	fewest, most := len(up), 0
	for _, parent := range slices.Sorted(maps.Keys(f.shares)) {
		has, usual := links[parent], f.shares[parent]
		fewest, most = min(fewest, has), max(most, has)
		share := fmt.Sprintf("%d of %d to %s", has, usual, f.switchName(parent))
		if has < usual {
			short = append(short, share)
		} else if has > usual {
			extra = append(extra, share)
		}
	}
	var item Item
	var empty []string
	switch {
	case 2*len(up) <= f.usual && f.ratio(s) <= f.worst:
		return item, false // a small switch, with uplinks to match
	case len(up) < f.usual:
		item.Message = fmt.Sprintf("%s has %s, not %d", f.switchName(s), counted(len(up), "uplink", "uplinks"), f.usual)
		if len(short) > 0 {
			item.Message += " (" + some(short) + ")"
		}
		for _, port := range f.ports {
			if f.vacant(s, port) {
				item.Ports, empty = append(item.Ports, f.channelName(f.first[s]+port)), append(empty, strconv.Itoa(int(port)))
			}
		}
	case len(short) > 0 && len(extra) > 0 && most-fewest > 1:
		item.Message = fmt.Sprintf("%s has %s, but %s", f.switchName(s), some(short), some(extra))
	default:
		return item, false
	}
	if len(item.Ports) > 0 {
		item.Message += "; no link on port " + strings.Join(empty, ", ")
		return item, true
	}
	for _, c := range up {
		if len(extra) == 0 || links[f.next[c]] > f.shares[f.next[c]] {
			item.Ports = append(item.Ports, f.channelName(c))
		}
	}
	return item, true
}
