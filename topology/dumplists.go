package topology

// A portListReader reads the output of ibnetdiscover -p, which has a line for each port:
//
//	CA 4 1 0x0002c90300000002 4x EDR - SW 1 7 0x0002c90400000001 ( 'node1 mlx5_0' - 'leaf' )
type portListReader struct{ *survey }

func newPortListReader(s *survey) dumpReader { return portListReader{s} }

func (portListReader) finish() error { return nil }

var listWords = []kindWord{{"SW", Switch}, {"CA", Adapter}, {"RT", Router}}

func (r portListReader) line(text string) error {
	c := &cursor{rest: text}
	if c.kind(listWords) == 0 || !c.atDigit() {
		return unrecognised(text, "' - '", " - SW ", " - CA ", "' )")
	}
	c.rest = text
	rep := report{near: c.listedPort(), line: r.survey.line}
	rep.width = c.width()
	rep.speed = c.speed()
	cabled := c.take("-")
	if cabled {
		rep.far = c.listedPort()
		c.want("(")
		c.want("'")
		rep.near.description = c.until("' - '")
		rep.far.description = c.untilLast("'")
		c.want(")")
	} else {
		c.want("'")
		rep.near.description = c.untilLast("'")
	}
	if c.wantEnd(); c.failed() {
		return c.err()
	}
	r.see(&rep.near)
	if cabled {
		r.reports = append(r.reports, rep)
	}
	return nil
}

func (c *cursor) listedPort() (m mention) {
	if m.kind = c.kind(listWords); m.kind == 0 {
		c.fail("SW, CA or RT")
	}
	m.address.LID = c.lid(decimal)
	m.address.Port = c.port(decimal)
	m.address.GUID = c.guid()
	m.nodeKey = portKey(m.kind, m.address)
	return m
}

// An lstReader reads the subnet.lst of OpenSM and the .lst of ibdiagnet, which describe both ends of a cable on one line.
type lstReader struct{ *survey }

func newLSTReader(s *survey) dumpReader {
	s.defaults.portSpeed = portSpeed{SDR, 4} // The format has had a speed for as long as there has been a choice.
	return lstReader{s}
}

func (lstReader) finish() error { return nil }

func (r lstReader) line(text string) error {
	c := &cursor{rest: text}
	if !c.at("{") {
		return unrecognised(text, "GUID:", "PN:", "PHY=", "LOG=")
	}
	rep := report{line: r.survey.line, whole: true}
	r.end(c, &rep.near)
	r.end(c, &rep.far)
	c.want("PHY=")
	rep.width = c.width()
	c.want("LOG=")
	down := c.take("DWN")
	if !down && !c.take("ACT") && !c.take("INI") && !c.take("ARM") {
		c.fail("ACT, ARM, INI or DWN")
	}
	if c.take("SPD=") {
		rep.speed = c.speed()
	}
	if c.wantEnd(); !c.failed() && !down {
		r.reports = append(r.reports, rep)
	}
	return c.err()
}

// end reads
//
//	{ CA-SM Ports:02 SystemGUID:… NodeGUID:… PortGUID:… VenID:… DevID:… Rev:… {node1 HCA-1} LID:0004 PN:01 }
func (r lstReader) end(c *cursor, m *mention) {
	c.want("{")
	if m.kind = c.kind(listWords); m.kind == 0 {
		c.fail("SW, CA or RT")
	}
	c.take("-SM")
	c.want("Ports:")
	ports := PortNum(c.number("a number of ports", hex, 0, maxPorts))
	c.want("SystemGUID:")
	system := c.guid()
	c.want("NodeGUID:")
	m.guid = c.guid()
	c.want("PortGUID:")
	m.address.GUID = c.guid()
	c.until("{")
	m.description = c.until("} LID:")
	m.address.LID = c.lid(hex)
	c.want("PN:")
	m.address.Port = c.port(hex)
	c.want("}")
	if c.failed() {
		return
	}
	if m.node = r.describe(m.label, m.kind); !m.node.counted {
		m.node.Ports, m.node.SystemGUID, m.node.counted = max(ports, m.node.Ports), system, ports > 0
	}
}
