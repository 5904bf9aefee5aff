package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// anyPort stands for a switch's next free port until all numbered ones are known.
const anyPort PortNum = 0

// linkOptions are the keys that a link shares with the defaults. Width comes
// after speed, so it overrides the width that a speed implies.
func linkOptions(d *defaults) []option {
	return []option{
		into("speed", &d.portSpeed, parseSpeed).noting(&d.speedGiven),
		into("width", &d.width, parseWidth),
		into("latency", &d.latency, parseLatency).noting(&d.latencyGiven),
		{"length", func(text string) error {
			length, err := parseLength(text)
			d.setLength(length)
			return err
		}},
	}
}

func parseWidth(text string) (Width, error) {
	n, err := strconv.ParseUint(strings.Trim(text, "xX"), 10, 8)
	if err != nil || !Width(n).valid() {
		return 0, fmt.Errorf("%s is not a number of lanes; use 1, 2, 4, 8 or 12", quote(text))
	}
	return Width(n), nil
}

func (d *description) readLinks(root *value) error {
	first := len(d.Links)
	for id, n := range d.Nodes {
		if n.GUID != 0 {
			d.guids[n.GUID] = NodeID(id)
		}
	}
	if err := root.eachEntry("links", "ends", d.readLink); err != nil {
		return err
	}
	return d.choosePorts(first)
}

// readLink adds the links of one entry, or amends those that the base has.
func (d *description) readLink(entry *value) error {
	var pairs [][2]Port
	given := d.defaults
	given.latencyGiven = false // the entry's length says more than the default latency
	if err := entry.decode(append([]option{into("ends", &pairs, d.parseEnds)}, linkOptions(&given)...)); err != nil {
		return err
	}
	if pairs == nil {
		return entry.errorf(`this link has no ends; add "ends: host0 -- leaf0:1"`)
	}
	if len(d.Links)+len(pairs) > maxLinks {
		return entry.errorf("a fabric can have %d links at most; narrow the ranges", maxLinks)
	}
	speed, width, latency, length := entry.has("speed"), entry.has("width"), entry.has("latency"), entry.has("length")
	for _, pair := range pairs {
		i := d.cable(pair[0], pair[1], entry.position)
		l := &d.Links[i]
		if speed {
			l.Speed = given.speed
			d.ceilings[i] = given.portSpeed
		}
		if speed || width {
			l.Width = given.width
			d.ceilings[i] = portSpeed{d.ceilings[i].speed, given.width}
		}
		if length {
			l.Length = given.length
		}
		if latency || length {
			l.Latency = given.latency
		}
	}
	return nil
}

// negotiate brings each link to the slower speed and the narrower width of its
// ends. An end that does not say can do what the link has.
func (d *description) negotiate() {
	for i := range d.Links {
		l := &d.Links[i]
		a, b, ceiling := d.offers[l.A.Node], d.offers[l.B.Node], d.ceilings[i]
		l.Speed = agree(a.speed, b.speed, ceiling.speed, l.Speed)
		l.Width = agree(a.width, b.width, ceiling.width, l.Width)
		if slices.Contains(d.halves[l.A.Node], l.A.Num) || slices.Contains(d.halves[l.B.Node], l.B.Num) {
			l.Width = min(l.Width, 2)
		}
	}
}

// agree returns the least of two offers and a ceiling. Any of them may be zero, for not stated.
func agree[T Speed | Width](a, b, ceiling, otherwise T) T {
	both := min(cmp.Or(a, otherwise), cmp.Or(b, otherwise))
	return min(both, cmp.Or(ceiling, both))
}

// cable returns the base's link between two ports, or else a new one.
func (d *description) cable(a, b Port, at position) int {
	if i, ok := d.findLink(a, b); ok && d.claim(part{inLinks, i}, at) {
		return i
	}
	i := len(d.Links)
	d.addLink(a, b)
	d.claim(part{inLinks, i}, at)
	for _, p := range [...]Port{a, b} {
		if p.Num != anyPort {
			d.cabled[p] = i
		}
	}
	return i
}

// findLink looks for a link between two ends, one of which may be any port of a switch.
func (d *description) findLink(a, b Port) (int, bool) {
	if a.Num == anyPort {
		a, b = b, a
	}
	i, ok := d.cabled[a]
	if !ok {
		return 0, false
	}
	peer := d.Links[i].peer(a)
	return i, peer.Node == b.Node && (peer.Num == b.Num || b.Num == anyPort)
}

// choosePorts gives the lowest free port to every end that names only a switch, from the first link on.
func (d *description) choosePorts(first int) error {
	last := make([]PortNum, len(d.Nodes))
	for i := first; i < len(d.Links); i++ {
		for _, p := range [...]*Port{&d.Links[i].A, &d.Links[i].B} {
			if p.Num != anyPort {
				continue
			}
			for taken := true; taken; _, taken = d.cabled[*p] {
				if n := d.Nodes[p.Node]; last[p.Node] == n.Ports {
					return d.origins[part{inLinks, i}].errorf(
						"switch %q has no free port among its %d; raise its ports under switches, or remove links", n.Name, n.Ports)
				}
				last[p.Node]++
				p.Num = last[p.Node]
			}
			d.cabled[*p] = i
		}
	}
	return nil
}

// parseEnds reads "host[0-3] -- leaf0:[1-4]" and pairs off the two sides in order.
func (d *description) parseEnds(text string) ([][2]Port, error) {
	words := strings.Fields(text)
	dashes := slices.Index(words, "--")
	if dashes < 1 || dashes == len(words)-1 || slices.Contains(words[dashes+1:], "--") {
		return nil, fmt.Errorf(`%s is not two ends; write them as in "host0 -- leaf0:1", with spaces around the dashes`, quote(text))
	}
	left, err := expandPorts(strings.Join(words[:dashes], " "), d.findPort)
	if err != nil {
		return nil, err
	}
	right, err := expandPorts(strings.Join(words[dashes+1:], " "), d.findPort)
	if err != nil {
		return nil, err
	}
	left, right = stretch(left, len(right)), stretch(right, len(left))
	if len(left) != len(right) {
		return nil, fmt.Errorf("%s pairs %d ports with %d; make the sides equal, or make one a single switch with no port number",
			quote(text), len(left), len(right))
	}
	pairs := make([][2]Port, len(left))
	for i := range pairs {
		pairs[i] = [2]Port{left[i], right[i]}
	}
	return pairs, nil
}

// stretch lets a lone switch take as many links as the other side has.
func stretch(side []Port, n int) []Port {
	if len(side) == 1 && side[0].Num == anyPort {
		return slices.Repeat(side, n)
	}
	return side
}

// findPort reads SWITCH, GUID, HOST or HOST/DEVICE, each with or without :PORT.
func (d *description) findPort(name string) (Port, error) {
	port := Port{Num: anyPort}
	if i := strings.LastIndexByte(name, ':'); i >= 0 {
		n, err := parseCount(name[i+1:], 1, maxPorts)
		if err != nil {
			return Port{}, fmt.Errorf("the port of %s: %w", quote(name), err)
		}
		name, port.Num = name[:i], PortNum(n)
	}
	hostName, device, hasDevice := strings.Cut(name, "/")
	host, isHost := d.hosts[hostName]
	id, isSwitch := d.switches[name]
	switch {
	case isHost && isSwitch:
		return Port{}, fmt.Errorf("%q is both a host and a switch; rename one", name)
	case isSwitch:
		port.Node = id
		return port, nil
	case !isHost:
		guid, _ := parseGUID(name) // 0 if it is none, and no node has that
		if id, ok := d.guids[guid]; ok {
			if d.Nodes[id].Kind == Adapter {
				port.Num = max(port.Num, 1)
			}
			return Port{id, port.Num}, nil
		}
		known := append(slices.Sorted(maps.Keys(d.hosts)), slices.Sorted(maps.Keys(d.switches))...)
		return Port{}, fmt.Errorf("there is no host or switch %s%s; list it under hosts or switches", quote(name), suggest(name, known))
	}
	h, position := d.Hosts[host], 0
	if hasDevice {
		var err error
		if position, err = d.findDevice(h, device); err != nil {
			return Port{}, fmt.Errorf("host %q: %w", h.Name, err)
		}
	}
	return Port{h.Adapters[position], max(port.Num, 1)}, nil
}

// findDevice returns the position of an adapter in its host.
func (d *description) findDevice(h Host, device string) (int, error) {
	known := make([]string, 0, len(h.Adapters))
	for position := range h.Adapters {
		name := d.deviceName(h, position)
		if name == device {
			return position, nil
		}
		known = append(known, name)
	}
	return 0, unknownWord("device", device, known)
}
