package topology

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A slurmReader reads the topology.conf of Slurm's tree plugin. That says
// which switches and hosts are joined, but not by which ports or how many cables.
type slurmReader struct {
	*survey
	pending strings.Builder // lines that ended in a backslash
	joined  map[[2]*sighting]bool
}

func newSlurmReader(s *survey) dumpReader {
	return &slurmReader{survey: s, joined: make(map[[2]*sighting]bool)}
}

var slurmSetting = regexp.MustCompile(`(?i)\b(SwitchName|Nodes|Switches|BlockName)\s*=`)

func (r *slurmReader) line(text string) error {
	text, _, _ = strings.Cut(text, "#")
	text, continued := strings.CutSuffix(strings.TrimSpace(text), `\`)
	if r.pending.WriteString(text); continued {
		if !strings.HasSuffix(text, ",") {
			r.pending.WriteByte(' ')
		}
		return nil
	}
	c := &cursor{rest: r.pending.String()}
	r.pending.Reset()
	if !c.take("SwitchName") {
		if c.at("Include ") {
			return errors.New("included files are not read; give the output of scontrol show topology, or join the files")
		}
		if !slurmSetting.MatchString(c.rest) {
			return errForeign
		}
		c.fail("SwitchName=")
	}
	name := c.slurmValue()
	var hosts, switches string
	for !c.done() && !c.failed() {
		switch {
		case c.take("Nodes"):
			hosts += "," + c.slurmValue()
		case c.take("Switches"):
			switches += "," + c.slurmValue()
		case c.take("LinkSpeed"), c.take("Level"): // LinkSpeed has no unit, and Slurm does not use it.
			c.slurmValue()
		default:
			c.fail("Nodes=, Switches= or LinkSpeed=")
		}
	}
	if c.failed() {
		return c.err()
	}
	n := r.switchNamed(name)
	if n.described {
		r.notef(Contradiction, r.survey.line, "switch %s is on line %d already; the two are merged; rename one, or join the lines", quote(name), n.line)
	} else {
		n.described, n.line = true, r.survey.line
	}
	// scontrol lists under a switch of switches all the hosts below it too.
	if switches != "" && strings.Contains(text, "Level=") {
		hosts = ""
	}
	if err := eachInHostlist(hosts, func(name string) error { return r.cable(r.adapterOf(name), n) }); err != nil {
		return err
	}
	return eachInHostlist(switches, func(name string) error { return r.cable(r.switchNamed(name), n) })
}

func (c *cursor) slurmValue() string {
	c.want("=")
	value := strings.Trim(c.word(), `"`)
	if value == "" || strings.Contains(value, "=") {
		c.failAt(value, `a value after "="`)
	}
	return value
}

// eachInHostlist goes through a list such as "a[1-3,7],b".
func eachInHostlist(list string, do func(name string) error) error {
	for _, pattern := range splitList(list) {
		names, err := expand(pattern)
		if err != nil {
			return err
		}
		if len(names) > maxPorts {
			return fmt.Errorf("%s stands for %d nodes, and a switch has %d ports at most; list the real switches", quote(pattern), len(names), maxPorts)
		}
		for _, name := range names {
			if name == "(null)" { // scontrol's empty list
				continue
			}
			if err := do(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *slurmReader) switchNamed(name string) *sighting {
	l := label{nodeKey{id: "switch " + name}, name}
	n := r.byLabel[l]
	if n == nil {
		n = r.add(l, Switch, r.survey.line)
		n.naming = &naming{name: name}
	}
	return n
}

// adapterOf gives a host an adapter for each line that lists it.
func (r *slurmReader) adapterOf(host string) *sighting {
	l := label{nodeKey{id: fmt.Sprint(r.survey.line, " ", host)}, host}
	if c := (cursor{rest: host}); c.at("0x") { // sharp_cmd lists adapters by GUID.
		if guid := c.guid(); c.done() && !c.failed() {
			l.guid = guid
		}
	}
	n := r.describe(l, Adapter)
	n.naming = &naming{name: host, certain: true}
	return n
}

// cable joins two nodes once, though each may list the other.
func (r *slurmReader) cable(child, parent *sighting) error {
	if child == parent {
		return fmt.Errorf("switch %s lists itself; remove it from its Switches", quote(parent.Description))
	}
	if r.joined[[2]*sighting{child, parent}] || r.joined[[2]*sighting{parent, child}] {
		return nil
	}
	r.joined[[2]*sighting{child, parent}] = true
	return r.wire(child, parent, report{line: r.survey.line})
}

// wire joins the next free ports of two nodes, for formats that number none.
func (s *survey) wire(a, b *sighting, rep report) error {
	for _, n := range [...]*sighting{a, b} {
		if n.Ports == maxPorts {
			return fmt.Errorf("switch %s has more than %d links, which no switch has ports for; split it", quote(n.naming.name), maxPorts)
		}
		n.Ports++
	}
	rep.near, rep.far = mention{node: a, address: Address{Port: a.Ports}}, mention{node: b, address: Address{Port: b.Ports}}
	rep.whole = true
	s.reports = append(s.reports, rep)
	return s.checkSize()
}

func (r *slurmReader) finish() error {
	if r.pending.Len() > 0 {
		return position{r.file, r.survey.line}.errorf("the file ends in a backslash; add the rest of the line, or remove the backslash")
	}
	for _, n := range r.nodes {
		if !n.described {
			r.notef(Trimmed, n.line, "switch %v has no line of its own, so nothing hangs from it; add one with its SwitchName", n)
		}
	}
	return nil
}
