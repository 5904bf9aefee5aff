package topology

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxAdapters = 256 // in one host

// readHosts adds the hosts of one entry, or amends those that the base has.
func (d *description) readHosts(entry *value) error {
	var (
		names []string
		addr  netip.Addr
		model hostType
	)
	err := entry.decode([]option{
		into("name", &names, expandEach(checkPlainName)),
		into("addr", &addr, parseAddr),
		into("type", &model, parseHostType),
		into("gpus", &model.gpus, between(0, maxGPUs)),
		into("nvlink", &model.nvlink, parseRate),
	}, "adapters")
	if err != nil {
		return err
	}
	if names == nil {
		return entry.errorf(`this host has no name; add "name: host0" or a range`)
	}
	adapters, err := readAdapters(entry, len(names))
	if err != nil {
		return err
	}
	for _, name := range names {
		host, known := d.hosts[name]
		if !known {
			host = d.addHost(name)
			d.hosts[name] = host
			d.origins[part{inNodes, int(d.Hosts[host].Adapters[0])}] = entry.position
		}
		if p := (part{inHosts, host}); !d.claim(p, entry.position) {
			return entry.errorf("host %q is already on line %d; rename one, or join the two entries", name, d.origins[p].line)
		}
		if addr.IsValid() {
			d.Hosts[host].Addr, addr = addr, addr.Next()
		}
		if entry.has("type") || entry.has("gpus") {
			d.Hosts[host].GPUs = model.gpus
		}
		if entry.has("type") || entry.has("nvlink") {
			d.Hosts[host].NVLink = model.nvlink
		}
		d.fit(host, adapters)
		if err := d.checkSize(entry.position); err != nil {
			return err
		}
	}
	return nil
}

// An adapterSpec is what a file says of one adapter. What it leaves at zero stays as it is.
type adapterSpec struct {
	position
	nodeSpec
	device, name string
}

// number tells a count of adapters, good or bad, from the name of a single device.
var number = regexp.MustCompile(`^[-+]?[0-9][0-9.]*$`)

// readAdapters reads a count or a list, for an entry that stands for some number of hosts.
func readAdapters(host *value, hosts int) ([]adapterSpec, error) {
	var specs []adapterSpec
	f := host.find("adapters")
	if f == nil {
		return nil, nil
	}
	if f.value.form == scalar && number.MatchString(f.value.text) {
		n, err := parseCount(f.value.text, 1, maxAdapters)
		if err != nil {
			return nil, f.errorf("adapters: %w", err)
		}
		for range n {
			specs = append(specs, adapterSpec{position: f.position})
		}
		return specs, nil
	}
	err := host.eachEntry("adapters", "device", func(entry *value) error {
		spec, devices := adapterSpec{position: entry.position}, []string{""}
		err := spec.decode(entry, Adapter, func() bool { return hosts > 1 || len(devices) > 1 },
			spec.namesOption("device", &devices, checkDevice, checkDevice),
			into("name", &spec.name, verbatim))
		if err != nil {
			return err
		}
		if len(specs)+len(devices) > maxAdapters {
			return entry.errorf("a host can have %d adapters at most; remove some", maxAdapters)
		}
		for _, device := range devices {
			spec.device = device
			specs = append(specs, spec)
		}
		return nil
	})
	if err == nil && len(specs) == 0 {
		err = f.errorf("adapters is empty; list some, give a count, or remove the key to have one")
	}
	return specs, err
}

// fit applies specs to a host's adapters by position, and adds those that it lacks.
func (d *description) fit(host int, specs []adapterSpec) {
	for i, spec := range specs {
		if i == len(d.Hosts[host].Adapters) {
			d.addAdapter(host)
		}
		id := d.Hosts[host].Adapters[i]
		d.origins[part{inNodes, int(id)}] = spec.position
		d.Nodes[id].Device = cmp.Or(spec.device, d.Nodes[id].Device)
		if spec.name != "" {
			d.names[id] = spec.name
		}
		d.apply(id, spec.nodeSpec)
	}
}

// hostlessKinds are the kinds of node that a file lists on their own, in the order that it adds them.
var hostlessKinds = []Kind{Switch, Router, Aggregator}

var kindWords = [...]struct{ singular, plural string }{
	Adapter:    {"adapter", "adapters"},
	Switch:     {"switch", "switches"},
	Router:     {"router", "routers"},
	Aggregator: {"aggregator", "aggregators"},
}

// readHostless adds the switches, routers or aggregators of one entry, or amends those that the base has.
func (d *description) readHostless(kind Kind, entry *value) error {
	var (
		names   []string
		spec    nodeSpec
		latency time.Duration
	)
	word, options := kindWords[kind].singular, []option{spec.namesOption("name", &names, checkPlainName, checkPrintable)}
	if kind == Switch {
		options = append(options, into("latency", &latency, parseLatency),
			into("split", &spec.split, parsePortList), into("place", &spec.place, parsePlace))
	}
	if err := spec.decode(entry, kind, func() bool { return len(names) > 1 }, options...); err != nil {
		return err
	}
	if names == nil {
		return entry.errorf(`this %s has no name; add "name: leaf0" or a range`, word)
	}
	for _, name := range names {
		id, known := d.switches[name]
		switch {
		case !known && kind == Switch:
			id = d.addSwitch(name, defaultRadix)
		case !known:
			id, d.Nodes = NodeID(len(d.Nodes)), append(d.Nodes, Node{Name: name, Kind: kind, Ports: 1})
		case d.Nodes[id].Kind != kind:
			return entry.errorf("%q is among the %s already; rename one", name, kindWords[d.Nodes[id].Kind].plural)
		}
		d.switches[name] = id
		if p := (part{inNodes, int(id)}); !d.claim(p, entry.position) {
			return entry.errorf("%s %q is already on line %d; rename one, or join the two entries", word, name, d.origins[p].line)
		}
		d.apply(id, spec)
		n := &d.Nodes[id]
		if entry.has("latency") {
			n.Latency = latency
		}
		if len(spec.split) > 0 && slices.Max(spec.split) > n.Ports {
			return entry.errorf("split names port %d, but %q has %d; ports counts both halves of a split port, so raise it",
				slices.Max(spec.split), name, n.Ports)
		}
		if err := d.checkSize(entry.position); err != nil {
			return err
		}
	}
	return nil
}

func (d *description) checkSize(at position) error {
	if len(d.Hosts) > maxHosts || len(d.Nodes) > maxNodes {
		return at.errorf("a fabric can have %d hosts, and %d adapters and switches, at most; narrow the ranges", maxHosts, maxNodes)
	}
	return nil
}

// guidOption reads the GUID of an entry, which must stand for one node.
func guidOption(dst *GUID, several func() bool) option {
	return into("guid", dst, func(text string) (GUID, error) {
		if several() {
			return 0, errors.New("the nodes of a range cannot share one; list them one by one, or let ibfab choose")
		}
		return parseGUID(text)
	})
}

// guidSyntax admits the spellings of ibstat, sysfs and ip, and 16 bare digits.
var guidSyntax = regexp.MustCompile(`^(?i:0x[0-9a-f]{1,16}|[0-9a-f]{16}|[0-9a-f]{4}(:[0-9a-f]{4}){3}|[0-9a-f]{2}([:-][0-9a-f]{2}){7})$`)

var guidPunctuation = strings.NewReplacer("0x", "", "0X", "", ":", "", "-", "")

func parseGUID(text string) (GUID, error) {
	n, err := strconv.ParseUint(guidPunctuation.Replace(text), 16, 64)
	switch {
	case err != nil || !guidSyntax.MatchString(text):
		return 0, fmt.Errorf("%s is not a GUID; write 0x0200000000000100 or 0200:0000:0000:0100", quote(text))
	case n == 0:
		return 0, errZeroGUID
	}
	return GUID(n), nil
}

func parseAddr(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return addr, fmt.Errorf("%s is not an address; write one such as 127.0.1.1, with no prefix length", quote(text))
	}
	return addr, checkAddr(addr)
}
