package topology

import (
	"cmp"
	"fmt"
	"time"
)

// A socket is a port of a node that has no NodeID yet.
type socket struct {
	node *sighting
	num  PortNum
}

func (p socket) String() string { return fmt.Sprintf("port %d of %v", p.num, p.node) }

func (m mention) socket() socket { return socket{m.node, m.address.Port} }

// A cable is a link that the survey believes in.
type cable struct {
	a, b socket
	portSpeed
	latency   time.Duration
	line      int
	confirmed bool // by both ends
}

// A patchPanel decides which reports become cables.
type patchPanel struct {
	*survey
	cables   []*cable
	plugged  map[socket]*cable
	reported map[[2]socket]*cable // by near and far end, as the file has them
}

// join believes first the cables that both ends report, and then whichever others still fit.
func (s *survey) join() []*cable {
	p := patchPanel{s, nil, make(map[socket]*cable, len(s.reports)), make(map[[2]socket]*cable, len(s.reports))}
	seen := make(map[[2]socket]bool, len(s.reports))
	for _, r := range s.reports {
		seen[[2]socket{r.near.socket(), r.far.socket()}] = true
	}
	var doubtful []report
	for _, r := range s.reports {
		if r.whole || seen[[2]socket{r.far.socket(), r.near.socket()}] {
			p.plug(r, true)
		} else {
			doubtful = append(doubtful, r)
		}
	}
	for _, r := range doubtful {
		p.plug(r, false)
	}
	return p.cables
}

func (p *patchPanel) plug(r report, confirmed bool) {
	near, far := r.near.socket(), r.far.socket()
	if near == far {
		p.notef(Contradiction, r.line, "%v is cabled to itself; the link is left out; remove the loopback plug, or correct the line", near)
		return
	}
	if c := cmp.Or(p.reported[[2]socket{far, near}], p.reported[[2]socket{near, far}]); c != nil {
		p.compare(c, r)
		return
	}
	c := &cable{near, far, r.portSpeed, p.defaults.latency, r.line, confirmed}
	if r.latency != nil {
		c.latency = *r.latency
	}
	var fits bool
	switch nearRival, farRival := p.plugged[near], p.plugged[far]; {
	case nearRival == nil && farRival == nil:
		fits = true
		if !confirmed && far.node.described {
			p.notef(Trimmed, r.line, "%v is cabled to %v, which does not list the link; it is kept; take a whole dump while no link is flapping", near, far)
		}
	case near.node == far.node:
	case nearRival == nil:
		c.b, fits = p.makeRoom(r.far, farRival, r.line)
		if c.b.num != far.num {
			r.far.address.GUID = 0 // It stays with the port that has it.
		}
	case farRival == nil && confirmed:
		c.a, fits = p.makeRoom(r.near, nearRival, r.line)
	}
	if !fits {
		taken := far
		if p.plugged[near] != nil {
			taken = near
		}
		p.notef(Contradiction, r.line, "this line joins %v to %v, but line %d cables %v elsewhere; this link is left out; take the dump again, or remove the wrong line",
			near, far, p.plugged[taken].line, taken)
		return
	}
	p.cables = append(p.cables, c)
	p.plugged[c.a], p.plugged[c.b], p.reported[[2]socket{near, far}] = c, c, c
	p.learnEnds(c.a, c.b, r)
}

func (p *patchPanel) learnEnds(near, far socket, r report) {
	r.near.address.Port, r.far.address.Port = near.num, far.num
	p.learn(near.node, r.near.address, r.line)
	p.learn(far.node, r.far.address, r.line)
	if r.far.kind != 0 && r.far.kind != far.node.Kind {
		p.notef(Contradiction, r.line, "%v is another kind of node on line %d, which is believed; correct this line", far.node, far.node.line)
	}
}

// makeRoom keeps a cable that ends in an adapter's port which has one already.
// The port at its other end does see something there: most likely a second
// adapter with the same GUID, which discovery cannot tell from the first.
func (p *patchPanel) makeRoom(m mention, rival *cable, line int) (socket, bool) {
	n := m.node
	switch {
	case n.Kind == Switch || m.guid == 0:
		return socket{}, false
	case rival.confirmed || m.description != n.Description:
		twin := p.add(label{nodeKey{guid: n.GUID}, cmp.Or(m.description, n.Description)}, n.Kind, line)
		return socket{twin, m.address.Port}, true
	case n.Ports >= maxPorts:
		return socket{}, false
	}
	n.Ports++
	p.notef(Contradiction, line, "%v is cabled here and, to another port, on line %d; this link is moved to a new port %d; "+
		"take the dump again, and look for two nodes with this GUID", m.socket(), rival.line, n.Ports)
	return socket{n, n.Ports}, true
}

// compare checks a second report of a cable against the first.
func (p *patchPanel) compare(c *cable, r report) {
	if r.near.socket() == c.a || r.far.socket() == c.b {
		p.learnEnds(c.a, c.b, r)
	} else {
		p.learnEnds(c.b, c.a, r)
	}
	c.speed, c.width = cmp.Or(c.speed, r.speed), cmp.Or(c.width, r.width)
	other := portSpeed{cmp.Or(r.speed, c.speed), cmp.Or(r.width, c.width)}
	if r.offered {
		c.portSpeed = portSpeed{min(c.speed, other.speed), min(c.width, other.width)}
	} else if other != c.portSpeed {
		p.notef(Contradiction, r.line, "the link at %v is %dx %v here and %dx %v on line %d, which is kept; query the port with ibportstate",
			r.near.socket(), other.width, other.speed, c.width, c.speed, c.line)
	}
}

// settleRates gives a link of unknown speed or width the commonest in the dump, so that it does not stand out as slow.
func (s *survey) settleRates(cables []*cable) {
	usual, counts := s.defaults.portSpeed, make(map[portSpeed]int)
	var unknown []*cable
	for _, c := range cables {
		if c.speed == 0 || c.width == 0 {
			unknown = append(unknown, c)
		} else if counts[c.portSpeed]++; counts[c.portSpeed] > counts[usual] {
			usual = c.portSpeed
		}
	}
	for _, c := range unknown {
		c.speed, c.width = cmp.Or(c.speed, usual.speed), cmp.Or(c.width, usual.width)
	}
	if len(unknown) > 0 {
		c := unknown[0]
		s.notef(Assumed, c.line, "the file gives no speed or no width for %d of its %d links, this one first; %dx %v is assumed; "+
			"to choose, name the file as the base of a description", len(unknown), len(cables), c.width, c.speed)
	}
}
