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
	t := newFatTree(8)
	t.hosts, t.tiers = 8, 2
	return t.build(b)
}

// fatTree is a folded Clos network of switches that all have the same radix.
// Only its leaves are oversubscribed. Hosts come in units that fill a leaf, and
// each port of a host goes to another leaf of its unit: that of its rail.
type fatTree struct {
	hosts, tiers int // 0 until given or worked out
	radix        int
	oversub      ratio
	adapters     int    // in a host
	ports        int    // on an adapter
	split        int    // how many hosts share the lanes of one leaf port
	hostLength   Length // of the cables to hosts, if it differs
}

func newFatTree(radix int) *fatTree {
	return &fatTree{radix: radix, oversub: ratio{1, 1}, adapters: 1, ports: 1, split: 1}
}

func (t *fatTree) rails() int { return t.adapters * t.ports }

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
		into("ports", &t.ports, between(1, 2)),
		into("split", &t.split, between(1, 2)),
		into("host-length", &t.hostLength, parseLength),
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
	leaves := t.radix
	switch tiers {
	case 1:
		down, leaves = t.radix, 1
	case 3:
		leaves *= t.radix / 2
	}
	return leaves / t.rails() * down * t.split
}

// size works out whichever of hosts and tiers was not given.
func (t *fatTree) size() error {
	switch {
	case t.hosts == 0:
		if t.tiers == 0 {
			t.tiers = 2
		}
		t.hosts = max(t.capacity(t.tiers), 1)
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
	if n := t.hosts * t.rails(); n > maxHosts {
		return fmt.Errorf("the hosts have %d ports in all and the limit is %d; lower hosts", n, maxHosts)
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
	leaves, err := t.addLeaves(b, down)
	if err != nil {
		return err
	}
	switch t.tiers {
	case 2:
		spines := t.addSwitches(b, "spine", t.fewestAbove(len(leaves), up))
		mesh(b, leaves, spines, down*t.split, up)
	case 3:
		t.addPods(b, leaves)
	}
	return nil
}

// addLeaves adds the hosts and their leaves, each of which gives down ports to hosts before any split.
func (t *fatTree) addLeaves(b *builder, down int) ([]NodeID, error) {
	cable, unit := b.defaults, down*t.split
	if t.hostLength > 0 {
		cable.setLength(t.hostLength)
	}
	ports := t.radix - down + unit
	if cable.width /= Width(t.split); !cable.width.valid() {
		return nil, fmt.Errorf("a port of width %d cannot be split in two; remove split or use width=4", b.defaults.width)
	}
	if ports > maxPorts {
		return nil, fmt.Errorf("split gives a leaf %d ports and the limit is %d; lower radix", ports, maxPorts)
	}
	for i := range t.hosts {
		host := b.addHost("host" + strconv.Itoa(i))
		for range t.adapters - 1 {
			b.addAdapter(host)
		}
	}
	leaves := t.addSwitches(b, "leaf", ceilDiv(t.hosts, unit)*t.rails())
	for _, id := range leaves {
		b.Nodes[id].Ports = PortNum(ports)
	}
	for i, h := range b.Hosts {
		for rail, leaf := range leaves[i/unit*t.rails():][:t.rails()] {
			from := Port{h.Adapters[rail/t.ports], PortNum(rail%t.ports + 1)}
			b.Nodes[from.Node].Ports = PortNum(t.ports)
			b.Links = append(b.Links, cable.link(from, Port{leaf, PortNum(i%unit + 1)}))
		}
	}
	return leaves, nil
}

// addPods puts spines and cores above the leaves. Each leaf has one link to
// every spine of its pod, and the nth spines of all pods meet in the nth plane of cores.
func (t *fatTree) addPods(b *builder, leaves []NodeID) {
	down, planes := t.leafPorts()
	half := t.radix / 2
	pods := ceilDiv(len(leaves), half)
	spines := t.addSwitches(b, "spine", pods*planes)
	for pod := range pods {
		mesh(b, leaves[pod*half:min((pod+1)*half, len(leaves))], spines[pod*planes:][:planes], down*t.split, planes)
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
