package topology

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	maxTiers     = 3
	defaultRadix = 64 // an NDR switch
)

// small is the least tree that has parallel links and paths of two lengths.
type small struct{}

func (small) options() []option { return nil }

func (small) build(b *builder) error {
	return (&fatTree{hosts: 8, radix: 8, tiers: 2, oversub: ratio{1, 1}}).build(b)
}

// fatTree is a folded Clos network of switches that all have the same radix.
// Only its leaves are oversubscribed.
type fatTree struct {
	hosts, tiers int // 0 until given or worked out
	radix        int
	oversub      ratio
}

// A ratio compares the host ports of a leaf with its uplinks.
type ratio struct{ down, up int }

// parseRatio reads "3", "1.5" or "3:2", to three decimal places.
func parseRatio(text string) (ratio, error) {
	thousandths := func(s string) int {
		x, err := strconv.ParseFloat(s, 64)
		if err == nil && x > 0 && x <= maxPorts {
			return int(math.Round(x * 1000))
		}
		return 0
	}
	down, up, ok := strings.Cut(text, ":")
	if !ok {
		up = "1"
	}
	r := ratio{thousandths(down), thousandths(up)}
	if r.up == 0 || r.down < r.up {
		return ratio{}, fmt.Errorf("%s is not a ratio from 1 to %d; write one such as 2, 1.5 or 3:1", quote(text), maxPorts)
	}
	return r, nil
}

func (t *fatTree) options() []option {
	return []option{
		into("hosts", &t.hosts, between(1, maxHosts)),
		into("radix", &t.radix, between(2, maxPorts)),
		into("tiers", &t.tiers, between(1, maxTiers)),
		into("oversub", &t.oversub, parseRatio),
	}
}

// leafPorts shares out the ports of a leaf. It rounds towards the uplinks, so
// that the tree is never more oversubscribed than was asked.
func (t *fatTree) leafPorts() (down, up int) {
	down = t.radix * t.oversub.down / (t.oversub.down + t.oversub.up)
	return down, ceilDiv(down*t.oversub.up, t.oversub.down)
}

// capacity returns the number of hosts in a full tree.
func (t *fatTree) capacity(tiers int) int {
	down, _ := t.leafPorts()
	switch tiers {
	case 1:
		return t.radix
	case 2:
		return down * t.radix
	default:
		return down * (t.radix / 2) * t.radix
	}
}

// size works out whichever of hosts and tiers was not given.
func (t *fatTree) size() error {
	switch {
	case t.hosts == 0:
		if t.tiers == 0 {
			t.tiers = 2
		}
		t.hosts = t.capacity(t.tiers)
	case t.tiers == 0:
		t.tiers = 1
		for t.tiers < maxTiers && t.capacity(t.tiers) < t.hosts {
			t.tiers++
		}
	}
	if t.hosts > maxHosts {
		return fmt.Errorf("the full tree has %d hosts and the limit is %d; set hosts or lower radix", t.hosts, maxHosts)
	}
	if room := t.capacity(t.tiers); t.hosts > room {
		remedy := "radix or oversub"
		if t.tiers < maxTiers {
			remedy = "tiers or radix"
		}
		return fmt.Errorf("tiers=%d,radix=%d has room for %d hosts, not %d; raise %s", t.tiers, t.radix, room, t.hosts, remedy)
	}
	return nil
}

func (t *fatTree) build(b *builder) error {
	if err := t.size(); err != nil {
		return err
	}
	down, up := t.leafPorts()
	if t.tiers == 1 {
		down = t.radix
	}
	for i := range t.hosts {
		b.addHost("host" + strconv.Itoa(i))
	}
	leaves := t.addSwitches(b, "leaf", ceilDiv(t.hosts, down))
	for i, h := range b.Hosts {
		b.addLink(Port{h.Adapters[0], 1}, Port{leaves[i/down], PortNum(i%down + 1)})
	}
	switch t.tiers {
	case 2:
		spines := t.addSwitches(b, "spine", t.fewestAbove(len(leaves), up))
		mesh(b, leaves, spines, down, up)
	case 3:
		t.addPods(b, leaves)
	}
	return nil
}

// addPods puts spines and cores above the leaves. Each leaf has one link to
// every spine of its pod, and the nth spines of all pods meet in the nth plane of cores.
func (t *fatTree) addPods(b *builder, leaves []NodeID) {
	down, planes := t.leafPorts()
	half := t.radix / 2
	pods := ceilDiv(len(leaves), half)
	spines := t.addSwitches(b, "spine", pods*planes)
	for pod := range pods {
		mesh(b, leaves[pod*half:min((pod+1)*half, len(leaves))], spines[pod*planes:][:planes], down, planes)
	}
	perPlane := t.fewestAbove(pods, half)
	cores := t.addSwitches(b, "core", planes*perPlane)
	for plane := range planes {
		below := make([]NodeID, pods)
		for pod := range below {
			below[pod] = spines[pod*planes+plane]
		}
		mesh(b, below, cores[plane*perPlane:][:perPlane], half, half)
	}
}

func (t *fatTree) addSwitches(b *builder, prefix string, n int) []NodeID {
	ids := make([]NodeID, n)
	for i := range ids {
		ids[i] = b.addSwitch(prefix+strconv.Itoa(i), PortNum(t.radix))
	}
	return ids
}

// fewestAbove returns how many switches it takes to receive the uplinks of
// those below in equal shares. Unequal shares would save a switch at times,
// but some pairs would then lose their full bisection.
func (t *fatTree) fewestAbove(below, uplinks int) int {
	n := 1
	for uplinks%n != 0 || below*(uplinks/n) > t.radix {
		n++
	}
	return n
}

// mesh spreads the uplinks of each lower switch, which follow its down ports, evenly over the upper ones.
func mesh(b *builder, lower, upper []NodeID, down, uplinks int) {
	parallel := uplinks / len(upper)
	for i, sw := range lower {
		for u := range uplinks {
			b.addLink(Port{sw, PortNum(down + u + 1)}, Port{upper[u/parallel], PortNum(i*parallel + u%parallel + 1)})
		}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
