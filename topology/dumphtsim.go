package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An htsimReader reads the .topo file of htsim, which gives the dimensions of a fat-tree.
type htsimReader struct {
	*survey
	tree  htsimSection
	tiers [3]htsimSection
	tier  htsimSection // the one being read
}

// An htsimSection holds settings by their keys in lower case.
type htsimSection map[string]htsimSetting

type htsimSetting struct{ value, line int }

var (
	htsimTreeKeys = []string{"nodes", "tiers", "podsize"}
	htsimTierKeys = []string{"downlink_speed_gbps", "radix_down", "radix_up", "downlink_latency_ns", "switch_latency_ns",
		"bundle", "oversubscribed", "queue_down", "queue_up"}
)

func newHtsimReader(s *survey) dumpReader { return &htsimReader{survey: s, tree: htsimSection{}} }

func (r *htsimReader) line(text string) error {
	text, _, _ = strings.Cut(text, "#")
	c := &cursor{rest: text}
	key := strings.ToLower(c.span(func(c rune) bool { return c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }))
	section := r.tier
	switch {
	case key == "tier":
		n := c.number("a tier from 0 to 2", decimal, 0, 2)
		if c.wantEnd(); !c.failed() && r.tiers[n] != nil {
			return fmt.Errorf("tier %d is described twice; remove one, or renumber it", n)
		}
		r.tier = htsimSection{key: {int(n), r.survey.line}}
		r.tiers[n] = r.tier
		return c.err()
	case slices.Contains(htsimTreeKeys, key):
		section = r.tree
	case !slices.Contains(htsimTierKeys, key):
		if c.span(isDigit) != "" && c.done() && key != "" {
			return unknownWord("setting", key, slices.Concat(htsimTreeKeys, htsimTierKeys))
		}
		return errForeign
	case section == nil:
		return fmt.Errorf(`%s belongs to a tier; put a line such as "Tier 0" before it`, key)
	}
	if earlier, ok := section[key]; ok {
		return fmt.Errorf("%s is on line %d already; remove one", key, earlier.line)
	}
	section[key] = htsimSetting{int(c.number("a whole number", decimal, 0, 1e9)), r.survey.line}
	c.wantEnd()
	return c.err()
}

// An htsimTier is one level of switches, with the links below it.
type htsimTier struct {
	down, up, bundle int
	switchLatency    time.Duration
	downlink         report
}

// need returns a setting that must be there, and above zero.
func (r *htsimReader) need(section htsimSection, key string, highest int, err *error) int {
	s := section[key]
	if (s.value < 1 || s.value > highest) && *err == nil {
		*err = position{r.file, cmp.Or(s.line, section["tier"].line)}.errorf("%s is missing or out of range; set it to a number from 1 to %d", key, highest)
	}
	return max(s.value, 1)
}

func (r *htsimReader) readTier(n int, top bool) (t htsimTier, err error) {
	section := r.tiers[n]
	if section == nil {
		return t, position{r.file, r.tree["tiers"].line}.errorf(`tier %d is not described; add "Tier %[1]d" and its settings`, n)
	}
	t.down, t.bundle = r.need(section, "radix_down", maxPorts, &err), max(section["bundle"].value, 1)
	if !top {
		t.up = r.need(section, "radix_up", maxPorts, &err)
	}
	t.switchLatency, t.downlink.line = r.defaults.switchLatency, section["tier"].line
	if s, ok := section["switch_latency_ns"]; ok {
		t.switchLatency = time.Duration(s.value)
	}
	if s, ok := section["downlink_latency_ns"]; ok {
		latency := time.Duration(s.value)
		t.downlink.latency = &latency
	}
	gbps := r.need(section, "downlink_speed_gbps", 1e9, &err)
	if err != nil {
		return t, err
	}
	if t.downlink.portSpeed, err = parseSpeed(strconv.Itoa(gbps) + "G"); err != nil {
		return t, position{r.file, section["downlink_speed_gbps"].line}.errorf(
			"no InfiniBand link runs at %d Gb/s; use 10, 20, 25, 40, 50, 56, 100, 200, 400, 800 or 1600", gbps)
	}
	return t, nil
}

func (r *htsimReader) finish() (err error) {
	hosts, height := r.need(r.tree, "nodes", maxHosts, &err), r.need(r.tree, "tiers", len(r.tiers), &err)
	podSize := hosts
	if height == 3 {
		podSize = r.need(r.tree, "podsize", hosts, &err)
	}
	if err != nil {
		return err
	}
	if height < 2 || height == 2 && r.tiers[2] != nil {
		return position{r.file, r.tree["tiers"].line}.errorf("Tiers is %d; set it to 2 or 3, and describe that many", height)
	}
	tiers := make([]htsimTier, height)
	for n := range tiers {
		if tiers[n], err = r.readTier(n, n == height-1); err != nil {
			return err
		}
	}
	if hosts%podSize != 0 || podSize%tiers[0].down != 0 {
		return position{r.file, r.tree["nodes"].line}.errorf("%d nodes do not make whole pods of %d with %d on each switch; change Nodes, Podsize or Radix_Down",
			hosts, podSize, tiers[0].down)
	}
	// A switch of tier 1 reaches every leaf of its pod, and one of tier 2 every pod.
	below := []int{1: podSize / tiers[0].down, 2: hosts / podSize}
	for n := 1; n < height; n++ {
		if t := tiers[n]; t.down != below[n]*t.bundle || tiers[n-1].up%t.bundle != 0 {
			return position{r.file, r.tiers[n]["radix_down"].line}.errorf("a switch of tier %d has %d below it, with a Bundle of %d links to each; "+
				"set Radix_Down to %d, and Radix_Up of tier %d to a multiple of %[3]d", n, below[n], t.bundle, below[n]*t.bundle, n-1)
		}
	}
	if err := r.grow(tiers, below[2], below[1]); err != nil {
		return position{file: r.file}.errorf("%w", err)
	}
	return nil
}

// grow numbers and joins the switches as htsim does.
func (r *htsimReader) grow(tiers []htsimTier, pods, leavesInPod int) (err error) {
	node := func(level, i int) *sighting {
		name := [...]string{"host", "leaf", "spine", "core"}[level] + strconv.Itoa(i)
		l := label{nodeKey: nodeKey{id: name}}
		n := r.describe(l, min(Kind(level)+Adapter, Switch))
		if n.naming = (&naming{name: name}); level > 0 {
			n.Latency = tiers[level-1].switchLatency
		}
		return n
	}
	join := func(tier, child, parent int) {
		for i := 0; err == nil && (i == 0 || tier > 0 && i < tiers[tier].bundle); i++ {
			err = r.wire(node(tier, child), node(tier+1, parent), tiers[tier].downlink)
		}
	}
	leaves, spinesInPod := pods*leavesInPod, tiers[0].up/tiers[1].bundle
	for host := range leaves * tiers[0].down {
		join(0, host, host/tiers[0].down)
	}
	for leaf := range leaves {
		for i := range spinesInPod {
			join(1, leaf, leaf/leavesInPod*spinesInPod+i)
		}
	}
	if len(tiers) == 3 {
		for spine := range pods * spinesInPod {
			for i := range tiers[1].up / tiers[2].bundle {
				join(2, spine, spine%spinesInPod+i*spinesInPod)
			}
		}
	}
	return err
}
