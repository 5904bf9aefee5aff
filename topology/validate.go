package topology

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
)

// Validate returns the first thing that is wrong with f, or nil.
//
// In a valid fabric every NodeID and port number is in range, there is a host,
// every host has an adapter and every adapter one host, no port has two links,
// and names, GUIDs and addresses are unique. It need not be connected.
func (f *Fabric) Validate() error {
	if flaw := f.findFlaw(); flaw != nil {
		return flaw.err
	}
	return nil
}

// A flaw says which part of a fabric is wrong, so that a reader can name the line that it came from.
type flaw struct {
	err   error
	part  part
	rival part // what it clashes with, if anything
}

// A part is one element of a fabric's Hosts, Nodes or Links.
type part struct {
	list  partList
	index int
}

type partList uint8

const (
	inHosts partList = iota + 1
	inNodes
	inLinks
)

func (p part) flawf(format string, args ...any) *flaw {
	return &flaw{err: fmt.Errorf(format, args...), part: p}
}

func (fl *flaw) against(rival part) *flaw {
	fl.rival = rival
	return fl
}

// findFlaw runs the checks in an order that lets each rely on those before it.
func (f *Fabric) findFlaw() *flaw {
	if f == nil || len(f.Hosts) == 0 {
		return &flaw{err: errors.New("the fabric has no hosts; add at least one")}
	}
	for _, check := range []func() *flaw{f.checkNodes, f.checkHosts, f.checkDevices, f.checkNames, f.checkGUIDs, f.checkLinks} {
		if flaw := check(); flaw != nil {
			return flaw
		}
	}
	return nil
}

func (f *Fabric) has(id NodeID) bool { return id >= 0 && int(id) < len(f.Nodes) }

func (f *Fabric) checkNodes() *flaw {
	for i, n := range f.Nodes {
		if err := n.check(); err != nil {
			return part{inNodes, i}.flawf("node %s: %w", quote(n.Name), err)
		}
	}
	return nil
}

func (n Node) check() error {
	switch {
	case !printable(n.Name):
		return errors.New("its name is empty or not printable; give it another")
	case n.Kind != Adapter && n.Kind != Switch:
		return errors.New("its kind is unknown; set it to Adapter or Switch")
	case n.Ports < 1 || n.Ports > maxPorts:
		return fmt.Errorf("it has %d ports; give it 1 to %d", n.Ports, maxPorts)
	case n.GUID == 0:
		return errZeroGUID
	case n.Kind == Adapter && n.GUID > math.MaxUint64-GUID(n.Ports-1):
		return fmt.Errorf("GUID %v leaves no room for its ports, which count up from it; choose a lower one", n.GUID)
	case n.Kind == Adapter && n.Latency != 0:
		return errors.New("only a switch has a latency; set it on the adapter's link")
	case n.Kind == Switch && n.Device != "":
		return errors.New("only an adapter has a device name; remove it")
	case n.Device != "":
		return checkDevice(n.Device)
	}
	return checkLatency(n.Latency)
}

func (f *Fabric) checkHosts() *flaw {
	owner := make([]string, len(f.Nodes))
	addrs := make(map[netip.Addr]int)
	for i, h := range f.Hosts {
		host := part{inHosts, i}
		if err := checkPlainName(h.Name); err != nil {
			return host.flawf("host %d: %w", i, err)
		}
		if len(h.Adapters) == 0 {
			return host.flawf("host %q has no adapter; give it one", h.Name)
		}
		for _, id := range h.Adapters {
			if !f.has(id) || f.Nodes[id].Kind != Adapter {
				return host.flawf("host %q lists node %d, which is not an adapter; use an adapter's index in Nodes", h.Name, id)
			}
			if owner[id] != "" {
				return host.flawf("adapter %q is listed by %q and again by %q; list it once", f.Nodes[id].Name, owner[id], h.Name)
			}
			owner[id] = h.Name
		}
		if !h.Addr.IsValid() {
			continue
		}
		if err := checkAddr(h.Addr); err != nil {
			return host.flawf("host %q: %w", h.Name, err)
		}
		if j, taken := addrs[h.Addr]; taken {
			return host.flawf("hosts %q and %q both have the address %v; change one", f.Hosts[j].Name, h.Name, h.Addr).
				against(part{inHosts, j})
		}
		addrs[h.Addr] = i
	}
	for i, n := range f.Nodes {
		if n.Kind == Adapter && owner[i] == "" {
			return part{inNodes, i}.flawf("adapter %q is in no host; add it to one", n.Name)
		}
	}
	return nil
}

func (f *Fabric) checkDevices() *flaw {
	for _, h := range f.Hosts {
		devices := make(map[string]part)
		for position, id := range h.Adapters {
			node, name := part{inNodes, int(id)}, f.deviceName(h, position)
			if rival, taken := devices[name]; taken {
				return node.flawf("host %q has two devices named %q; rename one", h.Name, name).against(rival)
			}
			devices[name] = node
		}
	}
	return nil
}

// checkNames keeps hosts and nodes in one namespace, because a command takes
// either where it wants a port. A host may share its first adapter's name, as
// it stands for that adapter anyway.
func (f *Fabric) checkNames() *flaw {
	names := make(map[string]part, len(f.Nodes))
	for i, n := range f.Nodes {
		if rival, taken := names[n.Name]; taken {
			return part{inNodes, i}.flawf("the name %q is used twice; change one", n.Name).against(rival)
		}
		names[n.Name] = part{inNodes, i}
	}
	for i, h := range f.Hosts {
		if rival, taken := names[h.Name]; taken && rival != (part{inNodes, int(h.Adapters[0])}) {
			return part{inHosts, i}.flawf("the name %q is used twice; change one", h.Name).against(rival)
		}
		names[h.Name] = part{inHosts, i}
	}
	return nil
}

func (f *Fabric) checkGUIDs() *flaw {
	owners := make(map[GUID]int, len(f.Nodes))
	for i, n := range f.Nodes {
		for offset := range n.PortGUID(n.Ports) - n.GUID + 1 {
			guid := n.GUID + offset
			j, taken := owners[guid]
			if !taken {
				owners[guid] = i
				continue
			}
			rival, note := f.Nodes[j], ""
			if rival.GUID != n.GUID {
				note = " (an adapter's ports count up from its own)"
			}
			return part{inNodes, i}.flawf("%q and %q both have the GUID %v%s; change one", rival.Name, n.Name, guid, note).
				against(part{inNodes, j})
		}
	}
	return nil
}

func (f *Fabric) checkLinks() *flaw {
	cabled := make(map[Port]int, 2*len(f.Links))
	for i, l := range f.Links {
		link := part{inLinks, i}
		if !f.has(l.A.Node) || !f.has(l.B.Node) {
			return link.flawf("link %d joins nodes %d and %d, but there are %d nodes; use indexes into Nodes",
				i, l.A.Node, l.B.Node, len(f.Nodes))
		}
		if err := l.check(); err != nil {
			return link.flawf("link %s -- %s: %w", f.PortName(l.A), f.PortName(l.B), err)
		}
		for _, p := range [...]Port{l.A, l.B} {
			if n := f.Nodes[p.Node]; p.Num < 1 || p.Num > n.Ports {
				return link.flawf("there is no port %s, as %q has ports 1 to %d; use one of those or give it more ports",
					f.PortName(p), n.Name, n.Ports)
			}
			if j, taken := cabled[p]; taken {
				return link.flawf("port %s is cabled twice, to %s and to %s; move one link to a free port",
					f.PortName(p), f.PortName(f.Links[j].peer(p)), f.PortName(l.peer(p))).against(part{inLinks, j})
			}
			cabled[p] = i
		}
	}
	return nil
}

func (l Link) check() error {
	switch {
	case l.A == l.B:
		return errors.New("both ends are the same port; move one")
	case !l.Speed.valid():
		return errors.New("its speed is unknown; use SDR to GDR")
	case !l.Width.valid():
		return fmt.Errorf("it has %d lanes; use a width of 1, 2, 4, 8 or 12", l.Width)
	}
	return checkLatency(l.Latency)
}

// peer returns the end of l that is not p.
func (l Link) peer(p Port) Port {
	if l.A == p {
		return l.B
	}
	return l.A
}
