package topology

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// A directNetwork is one in which every switch has hosts. They take its first
// ports, and links to other switches take the rest in turn.
type directNetwork struct {
	*builder
	switches []NodeID
	used     []PortNum // by switch
}

// newDirectNetwork spreads hosts evenly, in order, over switches that each keep degree ports for one another.
// A radix of 0 stands for the default, or as many ports as it takes.
func newDirectNetwork(b *builder, hosts, switches, degree, radix int) (*directNetwork, error) {
	perSwitch := ceilDiv(hosts, switches)
	need := perSwitch + degree
	switch {
	case hosts > maxHosts:
		return nil, fmt.Errorf("it has %d hosts and the limit is %d; set hosts", hosts, maxHosts)
	case need > maxPorts:
		return nil, fmt.Errorf("a switch needs %d ports for hosts and %d for other switches, and the limit is %d; "+
			"lower hosts or change the shape", perSwitch, degree, maxPorts)
	case radix != 0 && need > radix:
		return nil, fmt.Errorf("a switch needs %d ports for hosts and %d for other switches; raise radix to %d", perSwitch, degree, need)
	case hosts+switches*degree/2 > maxLinks:
		return nil, fmt.Errorf("it has more than %d links; use fewer switches", maxLinks)
	}
	for i := range hosts {
		b.addHost("host" + strconv.Itoa(i))
	}
	n := &directNetwork{b, make([]NodeID, switches), make([]PortNum, switches)}
	for i := range switches {
		n.switches[i] = b.addSwitch("leaf"+strconv.Itoa(i), PortNum(cmp.Or(radix, max(need, defaultRadix))))
	}
	for i, h := range b.Hosts {
		b.addLink(Port{h.Adapters[0], 1}, n.take(i*switches/hosts))
	}
	for i := range n.used {
		n.used[i] = PortNum(perSwitch)
	}
	return n, nil
}

func (n *directNetwork) take(sw int) Port {
	n.used[sw]++
	return Port{n.switches[sw], n.used[sw]}
}

func (n *directNetwork) join(a, b int) { n.addLink(n.take(a), n.take(b)) }

// dragonfly has groups of switches that all meet one another, and equally many links between any two groups.
type dragonfly struct {
	groups, switches     int
	hosts, global, radix int // 0 until given or worked out
}

func (d *dragonfly) options() []option {
	return []option{
		into("groups", &d.groups, between(1, maxHosts)),
		into("switches", &d.switches, between(1, maxPorts)),
		into("hosts", &d.hosts, between(1, maxHosts)),
		into("global", &d.global, between(1, maxPorts)),
		into("radix", &d.radix, between(2, maxPorts)),
	}
}

func (d *dragonfly) build(b *builder) error {
	total, fewest := d.groups*d.switches, ceilDiv(d.groups-1, d.switches)
	if total > maxHosts {
		return fmt.Errorf("it has %d switches and the limit is %d; lower groups or switches", total, maxHosts)
	}
	if d.global = cmp.Or(d.global, fewest); d.global < fewest {
		return fmt.Errorf("a group has %d global links for %d other groups; raise global to %d", d.global*d.switches, d.groups-1, fewest)
	}
	n, err := newDirectNetwork(b, cmp.Or(d.hosts, total*ceilDiv(d.switches, 2)), total, d.switches-1+d.global, d.radix)
	if err != nil {
		return err
	}
	b.Shape = Dragonfly
	for i, id := range n.switches {
		group, position := i/d.switches, i%d.switches
		b.Nodes[id].Place = []int{group, position}
		for other := position + 1; other < d.switches; other++ {
			n.join(i, group*d.switches+other)
		}
	}
	d.joinGroups(n)
	return nil
}

// joinGroups deals out the global links of each group to its switches, in order of how far ahead they lead.
func (d *dragonfly) joinGroups(n *directNetwork) {
	parallel := d.switches * d.global / max(d.groups-1, 1)
	gateway := func(from, to, link int) int {
		ahead := (to - from + d.groups) % d.groups
		return from*d.switches + ((ahead-1)*parallel+link)%d.switches
	}
	for a := range d.groups {
		for b := a + 1; b < d.groups; b++ {
			for link := range parallel {
				n.join(gateway(a, b, link), gateway(b, a, link))
			}
		}
	}
}

const maxDims = 8

// torus has a ring of switches along each dimension. The last coordinate counts fastest.
type torus struct {
	dims         []int
	hosts, radix int // 0 unless given
}

func (t *torus) options() []option {
	return []option{
		into("dims", &t.dims, parseDims),
		into("hosts", &t.hosts, between(1, maxHosts)),
		into("radix", &t.radix, between(2, maxPorts)),
	}
}

func parseDims(text string) ([]int, error) {
	var dims []int
	total := 1
	for word := range strings.SplitSeq(strings.NewReplacer("X", "x", "×", "x").Replace(text), "x") {
		size, err := parseCount(strings.TrimSpace(word), 1, maxHosts)
		if err != nil || len(dims) == maxDims {
			return nil, fmt.Errorf("%s is not a shape; write up to %d sizes, such as 4x4x4", quote(text), maxDims)
		}
		if total *= size; total > maxHosts {
			return nil, fmt.Errorf("%s is more than %d switches; make it smaller", quote(text), maxHosts)
		}
		dims = append(dims, size)
	}
	return dims, nil
}

func (t *torus) build(b *builder) error {
	total, degree := 1, 0
	for _, size := range t.dims {
		total *= size
		degree += min(size-1, 2)
	}
	n, err := newDirectNetwork(b, cmp.Or(t.hosts, total), total, degree, t.radix)
	if err != nil {
		return err
	}
	b.Shape = Torus
	stride := total
	for _, size := range t.dims {
		stride /= size
		for i, id := range n.switches {
			at := i / stride % size
			b.Nodes[id].Place = append(b.Nodes[id].Place, at)
			switch {
			case at+1 < size:
				n.join(i, i+stride)
			case size > 2: // a ring of two is closed already
				n.join(i, i-at*stride)
			}
		}
	}
	return nil
}
