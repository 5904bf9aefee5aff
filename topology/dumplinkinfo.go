package topology

import (
	"fmt"
	"strings"
)

// A linkInfoReader reads iblinkinfo. By default that gives no GUID for the far
// end of a cable, and with -l it does not say what kind a node is, so the
// lines are only collected until finish can set them against each other.
type linkInfoReader struct {
	*survey
	heading mention
	ports   []report // far has no port if there is no cable
}

func newLinkInfoReader(s *survey) dumpReader { return &linkInfoReader{survey: s} }

var headingWords = []kindWord{{"Switch", Switch}, {"CA:", Adapter}, {"Router:", Router}}

func (r *linkInfoReader) line(text string) error {
	c := &cursor{rest: text}
	if strings.Contains(text, "==(") {
		return r.port(c)
	}
	m := mention{kind: c.kind(headingWords)}
	if m.kind == Switch {
		if c.take(":"); !c.at("0x") {
			m.kind = 0
		}
		m.guid = c.guid()
	}
	if m.kind == 0 {
		// If this was a heading, the ports below it are not those of the node above.
		if strings.HasSuffix(text, ":") {
			r.heading = mention{}
		}
		return unrecognised(text, "==>", "[  ]", "Gbps", `" ( `)
	}
	m.description = c.untilLast(":")
	c.wantEnd()
	r.heading = m
	return c.err()
}

// port reads a line such as this, in which -l puts a GUID and a name before the first LID, and a GUID before the second.
//
//	1 7[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==> 4 1[  ] "node1 mlx5_0" ( )
func (r *linkInfoReader) port(c *cursor) error {
	if len(r.ports) > 4*maxLinks {
		return errDumpTooBig
	}
	rep := report{near: r.heading, line: r.survey.line}
	guid, named := r.heading.guid, false
	if c.at("0x") {
		guid = c.guid()
		if named = c.take(`"`); named {
			before, after, _ := strings.Cut(c.rest, "==(")
			c.rest = before
			rep.near = mention{label: label{description: c.untilLast(`"`)}}
			c.rest += "==(" + after
		}
	}
	if !named && (r.heading.kind == 0 || (r.heading.kind == Switch) != (guid == r.heading.guid)) {
		r.notef(Trimmed, rep.line, "this port follows no heading that names its node, and is left out; take a whole dump")
		return nil
	}
	rep.near.address = c.linkInfoPort(guid)
	c.want("==(")
	state := cursor{rest: c.until("==>")}
	if state.atDigit() {
		rep.portSpeed = state.linkInfoRate()
	}
	if state.failed() {
		return state.err()
	}
	switch {
	case c.take(`"Port not available"`), c.at("[") && strings.Contains(state.rest, "Active"):
		r.notef(Trimmed, rep.line, "this port is up, but what it leads to did not answer, and is left out; check that node, and take the dump again")
	case c.at("["):
	default:
		if guid = 0; c.at("0x") {
			guid = c.guid()
		}
		rep.far.address = c.linkInfoPort(guid)
		c.want(`"`)
		rep.far.description = c.untilLast(`"`)
	}
	if !c.failed() {
		r.ports = append(r.ports, rep)
	}
	return c.err()
}

func (c *cursor) linkInfoPort(guid GUID) Address {
	a := Address{GUID: guid, LID: c.lid(decimal), Port: c.port(decimal)}
	c.want("[")
	c.until("]")
	return a
}

func (c *cursor) linkInfoRate() (rate portSpeed) {
	rate.width = c.width()
	if !c.atDigit() { // "undefined (8)", from a tool that is older than the link
		return rate
	}
	rate.speed = c.speed()
	if c.want("Gbps"); c.take("(FDR10)") {
		rate.speed = FDR10
	}
	return rate
}

// A shown end is all that a line without -l says of the far end of a cable.
type shown struct {
	description string
	lid         LID
	port        PortNum
}

func (m mention) shown() shown { return shown{m.description, m.address.LID, m.address.Port} }

func (r *linkInfoReader) finish() error {
	kindOf := r.guessKinds()
	byCable, byLID := make(map[[2]shown][]*mention), make(map[shown]*mention)
	for i := range r.ports {
		rep := &r.ports[i]
		near := &rep.near
		if near.kind == 0 {
			near.kind = kindOf(*near)
		}
		near.nodeKey, r.survey.line = portKey(near.kind, near.address), rep.line
		r.see(near)
		ends := [2]shown{near.shown(), rep.far.shown()}
		if known := byCable[ends]; len(known) == 0 || known[0].node != near.node {
			byCable[ends] = append(known, near)
		}
		byLID[shown{near.description, near.address.LID, 0}] = near
	}
	for _, rep := range r.ports {
		far := &rep.far
		back, namesake := byCable[[2]shown{far.shown(), rep.near.shown()}], byLID[shown{far.description, far.address.LID, 0}]
		switch {
		case far.address.Port == 0:
			continue
		case far.address.GUID != 0:
			far.nodeKey = portKey(kindOf(*far), far.address)
			if r.first[far.nodeKey] == nil {
				far.kind = kindOf(*far)
			}
		case len(back) == 1:
			far.label, far.node = back[0].label, back[0].node
		case len(back) > 1:
			return position{r.file, rep.line}.errorf("several nodes could be the far end of this cable, as neither names nor LIDs tell them apart; " +
				"give the output of iblinkinfo -l or ibnetdiscover")
		case namesake != nil && far.address.LID != 0:
			far.label, far.node = namesake.label, namesake.node
		case far.address.LID != 0:
			far.id, far.kind = fmt.Sprint(far.address.LID, " ", far.description), kindOf(*far)
		default:
			far.id, far.kind = fmt.Sprint("line ", rep.line), kindOf(*far)
		}
		r.reports = append(r.reports, rep)
	}
	return nil
}

// guessKinds knows a switch by its ports: they share a GUID and a LID, and an adapter has two at most.
func (r *linkInfoReader) guessKinds() func(mention) Kind {
	identity := func(m mention) Address {
		if m.address.GUID != 0 {
			return Address{GUID: m.address.GUID}
		}
		return Address{LID: m.address.LID}
	}
	port, switches := make(map[Address]PortNum), make(map[Address]bool)
	for _, rep := range r.ports {
		for _, m := range [...]mention{rep.near, rep.far} {
			if id := identity(m); id != (Address{}) {
				switches[id] = switches[id] || port[id] != 0 && port[id] != m.address.Port
				port[id] = m.address.Port
			}
		}
	}
	return func(m mention) Kind {
		if switches[identity(m)] || m.address.Port > 2 || strings.HasPrefix(m.description, "MF0;") {
			return Switch
		}
		return Adapter
	}
}
