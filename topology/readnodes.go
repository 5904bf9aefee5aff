package topology

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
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
	)
	err := entry.decode([]option{
		into("name", &names, expandEach(checkPlainName)),
		into("addr", &addr, parseAddr),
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
	device string
	ports  int
	guid   GUID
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
		err := entry.decode([]option{
			into("device", &devices, expandEach(checkDevice)),
			into("ports", &spec.ports, between(1, maxPorts)),
			guidOption(&spec.guid, func() bool { return hosts > 1 || len(devices) > 1 }),
		})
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
		n := &d.Nodes[id]
		n.Device = cmp.Or(spec.device, n.Device)
		n.Ports = cmp.Or(PortNum(spec.ports), n.Ports)
		n.GUID = cmp.Or(spec.guid, n.GUID)
	}
}

// readSwitches adds the switches of one entry, or amends those that the base has.
func (d *description) readSwitches(entry *value) error {
	var (
		names   []string
		ports   int
		guid    GUID
		latency time.Duration
	)
	err := entry.decode([]option{
		into("name", &names, expandEach(checkPlainName)),
		into("ports", &ports, between(1, maxPorts)),
		guidOption(&guid, func() bool { return len(names) > 1 }),
		into("latency", &latency, parseLatency),
	})
	if err != nil {
		return err
	}
	if names == nil {
		return entry.errorf(`this switch has no name; add "name: leaf0" or a range`)
	}
	for _, name := range names {
		id, known := d.switches[name]
		if !known {
			id = d.addSwitch(name, defaultRadix)
			d.switches[name] = id
		}
		if p := (part{inNodes, int(id)}); !d.claim(p, entry.position) {
			return entry.errorf("switch %q is already on line %d; rename one, or join the two entries", name, d.origins[p].line)
		}
		n := &d.Nodes[id]
		n.Ports = cmp.Or(PortNum(ports), n.Ports)
		n.GUID = cmp.Or(guid, n.GUID)
		if entry.find("latency") != nil {
			n.Latency = latency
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
