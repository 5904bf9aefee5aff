package topology

import (
	"cmp"
	"errors"
	"math/bits"
	"strconv"
	"strings"
)

// A netReader reads the records that ibnetdiscover prints, and the net files
// of ibsim, which are the same with names for GUIDs and less in the comments.
type netReader struct {
	*survey
	record mention // the node whose ports are being listed

	// What lines such as "caguid=0x..." have said of the next node.
	system, stated, statedPort GUID
	// ibsim counts GUIDs up from a base, and has a default rate.
	base, next [Router + 1]GUID
	enabled    portSpeed
}

func newNetReader(s *survey) dumpReader {
	base := [...]GUID{Adapter: 0x100000, Switch: 0x200000, Router: 0x300000}
	return &netReader{survey: s, base: base, next: base}
}

func (r *netReader) finish() error {
	if r.stated != 0 || r.system != 0 {
		r.notef(Trimmed, r.survey.line, "the dump ends in the middle of a node's record; take a whole dump")
	}
	return nil
}

type kindWord struct {
	word string
	kind Kind
}

var (
	recordWords = []kindWord{{"Switch", Switch}, {"Ca", Adapter}, {"Hca", Adapter}, {"Rt", Router}}
	guidWords   = []kindWord{{"switchguids", Switch}, {"switchguid", Switch}, {"caguid", Adapter}, {"hcaguids", Adapter}, {"rtguid", Router}}
)

func (c *cursor) kind(words []kindWord) Kind {
	for _, w := range words {
		if c.take(w.word) {
			return w.kind
		}
	}
	return 0
}

func (r *netReader) line(text string) error {
	c := &cursor{rest: text}
	// A prompt such as "[root@ufm ~]#" begins with a bracket too.
	if c.take("[") && c.atDigit() && !isLogPrefix(text) {
		return r.port(c)
	}
	c.rest = text
	if kind := c.kind(guidWords); kind != 0 {
		r.guidLine(c, kind)
		return c.err()
	}
	if kind := c.kind(recordWords); kind != 0 && c.atDigit() && (strings.Contains(text, `"`) || r.record.node != nil) {
		return r.header(c, kind)
	}
	switch c.rest = text; {
	case c.take("vendid="), c.take("devid="):
		r.record = mention{}
	case c.take("sysimgguid="):
		r.system = c.guid()
	case c.take("width="):
		r.enabled.width = c.widthMask()
	case c.take("speed="):
		r.enabled.speed = c.speedMask(SDR, QDR)
	case c.take("Chassis "), c.take("Non-Chassis Nodes"), c.take("Hostname:"), c.take("pdebug"):
	case c.take("do "):
		r.notef(Assumed, r.survey.line, "commands for ibsim are not run, so the fabric is as it was before this one; use --without to remove links")
	case c.take(`include "`), c.take("module="), c.take("@["):
		return errors.New("ibsim's includes, modules and aliases are not read; load the file in ibsim, and give the output of ibnetdiscover")
	default:
		return unrecognised(text, `"S-`, `"H-`, `"R-`, `"[`, `" lid `, " lmc ")
	}
	return c.err()
}

// isLogPrefix tells "[12:06:05] ..." and a shell's "[1]+ Done" from a port, which leads to a node in quotes.
func isLogPrefix(line string) bool {
	c := cursor{rest: line[1:]}
	c.span(isDigit)
	return !strings.Contains(line, `"`) && (c.at(":") || c.at("-") || c.at("]+"))
}

func (r *netReader) guidLine(c *cursor, kind Kind) {
	if c.take("+") {
		c.take("=")
		r.next[kind] = r.base[kind] + GUID(c.number("a number", decimal, 0, 1<<64-1))
		return
	}
	c.want("=")
	r.stated = c.guid()
	r.base[kind], r.next[kind], r.record = r.stated, r.stated, mention{}
	r.statedPort = c.portGUID()
	if !c.at("#") {
		c.wantEnd()
	}
}

func (c *cursor) portGUID() (guid GUID) {
	if c.take("(") {
		guid = c.guid()
		c.want(")")
	}
	return guid
}

// nodeID reads "S-0002c90300000001" in its quotes, or any name that ibsim knows a node by.
func (c *cursor) nodeID() (m mention) {
	c.want(`"`)
	id := c.until(`"`)
	if len(id) == len("S-0002c90300000001") && id[1] == '-' {
		kind := strings.IndexByte("HSR", id[0])
		if guid, err := strconv.ParseUint(id[2:], hex, 64); err == nil && kind >= 0 {
			m.guid, m.kind = GUID(guid), [...]Kind{Adapter, Switch, Router}[kind]
			return m
		}
	}
	if id == "" {
		c.fail("the name of a node")
	}
	m.id, m.description = id, id
	return m
}

func (r *netReader) header(c *cursor, kind Kind) error {
	ports := PortNum(min(c.number("a number of ports from 1 to 255", decimal, 1, maxPorts+1), maxPorts))
	m := c.nodeID()
	address := Address{GUID: r.statedPort}
	if c.take("#") {
		if c.take(`"`) {
			m.description = cmp.Or(c.untilLast(`"`), m.description)
		} else if m.id == "" { // Before 2007 there were no quotes.
			m.description = c.bareDescription()
		}
		c.remarks(&address, new(report))
	}
	if c.wantEnd(); c.failed() {
		return c.err()
	}
	n := r.describe(m.label, kind)
	switch rival := r.first[m.nodeKey]; {
	case n.counted:
		r.notef(Contradiction, r.survey.line, "%v has a record on line %d already; the two are merged; keep one dump in a file", n, n.line)
	case m.id != "":
		if rival != n {
			r.notef(Contradiction, r.survey.line, "the name %s is used on line %d already; rename one of the nodes", quote(m.id), rival.line)
		}
		n.GUID = r.next[kind]
		r.next[kind]++
		if kind != Switch {
			r.next[kind] += GUID(ports)
		}
	case r.stated != 0 && r.stated != m.guid:
		r.notef(Contradiction, r.survey.line, "%v follows a line that gives its GUID as %v, which is passed over; correct either line", n, r.stated)
	}
	n.Ports, n.SystemGUID, n.counted = max(n.Ports, ports), r.system, true
	if kind == Switch {
		r.learn(n, address, r.survey.line)
	}
	m.node, m.kind = n, kind
	r.record, r.system, r.stated, r.statedPort = m, 0, 0, 0
	return nil
}

func (c *cursor) bareDescription() string {
	end := len(c.rest)
	for _, mark := range []string{" enhanced port ", " base port ", " lid "} {
		if i := strings.Index(c.rest[:end], mark); i >= 0 {
			end = i
		}
	}
	description := strings.TrimSpace(c.rest[:end])
	c.rest = c.rest[end:]
	return description
}

// port reads a line such as
//
//	[1](2c90300000002) "S-0002c90400000001"[7][ext 3] # lid 4 lmc 0 "leaf" lid 1 4xEDR
func (r *netReader) port(c *cursor) error {
	rep := report{near: r.record, line: r.survey.line, offered: r.record.id != ""}
	rep.near.address = c.portAddress()
	rep.far = c.nodeID()
	rep.far.address.Port = 1 // as in ibsim
	if c.take("[") {
		rep.far.address = c.portAddress()
	} else if rep.far.id == "" {
		c.fail(`"["`)
	}
	for c.rateOption(&rep) {
	}
	if c.take("#") {
		if before, after, found := strings.Cut(c.rest, `"`); found {
			c.rest = before
			c.remarks(&rep.near.address, &rep)
			c.rest = after
			rep.far.description = cmp.Or(c.untilLast(`"`), rep.far.description)
			c.remarks(&rep.far.address, &rep)
		} else if rep.near.kind == Switch {
			c.remarks(&rep.far.address, &rep)
		} else {
			c.remarks(&rep.near.address, &rep)
		}
	}
	if c.wantEnd(); c.failed() {
		return c.err()
	}
	if rep.near.node == nil {
		r.notef(Trimmed, rep.line, "this port follows no line that names its node, and is left out; take a whole dump")
		return nil
	}
	if rep.far.kind == 0 && strings.Contains(rep.far.id, "@") {
		return errors.New("ibsim's aliases are not read; load the file in ibsim, and give the output of ibnetdiscover")
	}
	if rep.near.id != "" && rep.near.kind != Switch && rep.near.address.GUID == 0 {
		rep.near.address.GUID = rep.near.node.GUID + GUID(rep.near.address.Port) // as in ibsim
	}
	rep.speed, rep.width = cmp.Or(rep.speed, r.enabled.speed), cmp.Or(rep.width, r.enabled.width)
	r.reports = append(r.reports, rep)
	return nil
}

// portAddress reads what follows the opening bracket of a port.
func (c *cursor) portAddress() Address {
	a := Address{Port: c.port(decimal)}
	c.want("]")
	if c.take("[ext") {
		c.until("]")
	}
	a.GUID = c.portGUID()
	return a
}

// remarks reads the rest of a comment. Vendors add words of their own, and those are passed over.
func (c *cursor) remarks(a *Address, rep *report) {
	for lids := 0; !c.done(); {
		afterDigits := strings.TrimLeftFunc(c.rest, isDigit)
		switch {
		case c.take("lid "):
			lid := c.lid(decimal)
			if lids++; lids == 1 {
				a.LID = lid
			}
		case c.take("lmc "):
			a.LMC = LMC(c.number("an LMC from 0 to 7", decimal, 0, uint64(maxLMC)))
		case c.at("??"), c.atDigit() && afterDigits != "" && afterDigits[0]|0x20 == 'x':
			rep.width = c.width()
			rep.speed, rep.offered = c.speed(), false
			continue
		default:
			c.word()
		}
		if c.rest != "" && c.rest[0] != ' ' && c.rest[0] != '\t' {
			c.fail("a whole number")
		}
	}
}

// rateOption reads one of ibsim's masks of what a port has enabled, such as w=2.
func (c *cursor) rateOption(rep *report) bool {
	switch {
	case c.take("w="):
		rep.width = c.widthMask()
	case c.take("s="):
		rep.speed = max(rep.speed, c.speedMask(SDR, QDR))
	case c.take("e="):
		rep.speed = max(rep.speed, c.speedMask(FDR, NDR))
	default:
		return false
	}
	rep.offered = true
	return true
}

// widthMask returns the widest of a LinkWidthEnabled.
func (c *cursor) widthMask() (widest Width) {
	mask := c.number("a mask of widths from 1 to 31", decimal, 1, 31)
	for bit, w := range [...]Width{1, 4, 8, 12, 2} {
		if mask>>bit&1 != 0 {
			widest = max(widest, w)
		}
	}
	return widest
}

// speedMask returns the fastest of a mask that has a bit for each speed from first to last.
func (c *cursor) speedMask(first, last Speed) Speed {
	mask := c.number("a mask of speeds", decimal, 0, 2<<(last-first)-1)
	if mask == 0 {
		return 0
	}
	return first + Speed(bits.Len64(mask)) - 1
}
