package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A survey gathers what the lines of a dump say of nodes and cables. Nothing
// is believed until the end, since any line may be contradicted by a later one.
type survey struct {
	file     string
	line     int // the one being read
	defaults defaults

	nodes   []*sighting
	first   map[nodeKey]*sighting
	byLabel map[label]*sighting
	reports []report

	notes []Note
	noted map[NoteKind]int
}

func newSurvey(file string, def defaults) *survey {
	return &survey{file: file, defaults: def,
		first: make(map[nodeKey]*sighting), byLabel: make(map[label]*sighting), noted: make(map[NoteKind]int)}
}

// A nodeKey is what a format refers to a node by: a GUID, or failing that some text.
type nodeKey struct {
	guid GUID
	id   string
}

// A label tells apart the nodes that have one key by mistake.
type label struct {
	nodeKey
	description string
}

// A sighting is a node as far as it is known.
type sighting struct {
	Node
	line      int
	described bool    // it has lines of its own, and is not just the far end of another's cable
	counted   bool    // its number of ports is stated
	naming    *naming // set by formats that name nodes outright
	id        NodeID
}

// String names a node in a note, by what can be searched for in the file.
func (n *sighting) String() string {
	switch {
	case n.GUID == 0:
		return quote(n.Description)
	case n.Description == "":
		return n.GUID.String()
	}
	return fmt.Sprintf("%s (%v)", quote(n.Description), n.GUID)
}

// A mention is one end of a cable, as one line has it.
type mention struct {
	label
	kind    Kind
	address Address // Port is the cabled port, even on a switch
	node    *sighting
}

// A report is one line's account of a cable, seen from its near end.
type report struct {
	near, far mention
	portSpeed // either part is zero if not given
	line      int
	latency   *time.Duration // nil if not given
	// whole marks a format that lists a cable once, and offered one in which
	// each end gives the most that it can do.
	whole, offered bool
}

// portKey keys a node in a format that has only the GUIDs of ports. The ports
// of one adapter count up, so they come to the same key.
func portKey(kind Kind, a Address) nodeKey {
	if kind == Switch || a.GUID < GUID(a.Port) {
		return nodeKey{guid: a.GUID}
	}
	return nodeKey{guid: a.GUID - GUID(a.Port) + 1}
}

func (s *survey) add(l label, kind Kind, line int) *sighting {
	n := &sighting{Node: Node{Kind: kind, GUID: l.guid, Description: strings.Clone(l.description)}, line: line}
	if kind == Switch {
		n.Latency = s.defaults.switchLatency
	}
	s.nodes = append(s.nodes, n)
	if s.byLabel[l] == nil {
		s.byLabel[l] = n
	}
	if s.first[l.nodeKey] == nil {
		s.first[l.nodeKey] = n
	}
	return n
}

// describe returns the node that the current line speaks for.
func (s *survey) describe(l label, kind Kind) *sighting {
	n := s.byLabel[l]
	if n == nil || n.Kind != kind {
		n = s.add(l, kind, s.line)
	}
	n.described = true
	return n
}

// see records a line that describes one port of a node, cabled or not.
func (s *survey) see(m *mention) {
	m.node = s.describe(m.label, m.kind)
	if m.kind == Switch || m.node.Ports < m.address.Port {
		// A port that comes again may be that of a second adapter with this GUID, which join finds out.
		s.learn(m.node, m.address, s.line)
	}
}

// resolve finds the node that a mention means, once all descriptions are in.
func (s *survey) resolve(m *mention, line int) {
	if m.node == nil {
		m.node = cmp.Or(s.byLabel[m.label], s.first[m.nodeKey])
	}
	if m.node == nil {
		if m.kind == 0 && m.address.Port > 2 { // An adapter has two ports at most.
			m.kind = Switch
		}
		m.node = s.add(m.label, cmp.Or(m.kind, Adapter), line)
		s.notef(Trimmed, line, "%v is at the end of this cable and has no lines of its own, so its other links are unknown; take a whole dump", m.node)
	}
	if m.node.Description == "" {
		m.node.Description = strings.Clone(m.description)
	}
}

// learn adds a port and its address to a node. What was said first stands.
func (s *survey) learn(n *sighting, a Address, line int) {
	if a.Port > n.Ports {
		if n.counted {
			s.notef(Contradiction, line, "%v has %d ports on line %d, but its port %d is cabled; it is given more; correct either line",
				n, n.Ports, n.line, a.Port)
		}
		n.Ports = a.Port
	}
	if n.Kind == Switch {
		a.Port = 0
	}
	if a.GUID == 0 && a.LID == 0 {
		return
	}
	i, found := slices.BinarySearchFunc(n.Addresses, a.Port, func(a Address, p PortNum) int { return cmp.Compare(a.Port, p) })
	if !found {
		n.Addresses = slices.Insert(n.Addresses, i, a)
		return
	}
	known := &n.Addresses[i]
	known.GUID, known.LID, known.LMC = cmp.Or(known.GUID, a.GUID), cmp.Or(known.LID, a.LID), cmp.Or(known.LMC, a.LMC)
	if a.LID != 0 && a.LID != known.LID {
		s.notef(Contradiction, line, "%v has LID %d here and LID %d elsewhere, which is kept; take the dump again when the subnet manager is idle",
			n, a.LID, known.LID)
	}
	if a.GUID != 0 && a.GUID != known.GUID {
		s.notef(Contradiction, line, "port %d of %v has the GUID %v here and %v elsewhere, which is kept; take the dump again",
			a.Port, n, a.GUID, known.GUID)
	}
}

var errDumpTooBig = fmt.Errorf("there are more than %d nodes or %d links, which no subnet can hold; give the dump of one subnet", maxNodes, maxLinks)

func (s *survey) checkSize() error {
	if len(s.nodes) > maxNodes || len(s.reports) > 2*maxLinks {
		return errDumpTooBig
	}
	return nil
}

// build returns the fabric. Its order and its names depend on the nodes alone,
// not on where the tool was run, so two dumps of one cluster compare equal.
func (s *survey) build() (*Fabric, error) {
	whole := position{file: s.file}
	for i := range s.reports {
		s.resolve(&s.reports[i].far, s.reports[i].line)
		if err := s.checkSize(); err != nil {
			return nil, whole.errorf("%w", err)
		}
	}
	if len(s.nodes) == 0 {
		return nil, whole.errorf("the dump ends before its first node; take it again, as root and with a port up")
	}
	cables := s.join()
	if len(cables) == 0 {
		s.notef(Trimmed, s.nodes[0].line, "the dump has no links; if the fabric has some, take it again from a port that is up (see ibstat)")
	}
	s.settleRates(cables)
	s.settleGUIDs()
	s.settleNamings(cables)

	f := &Fabric{Name: s.file, Nodes: make([]Node, len(s.nodes))}
	namings := make([]naming, len(s.nodes))
	for i, n := range s.nodes {
		n.id, f.Nodes[i], namings[i] = NodeID(i), n.Node, *n.naming
	}
	for _, id := range f.name(namings) {
		s.notef(Assumed, s.nodes[id].line, "%v shares its description with another adapter, so it is taken for a host of its own, %s; "+
			"give each machine its own host name, or use a node-name map", s.nodes[id], f.Nodes[id].Name)
	}
	for _, c := range cables {
		a, b := Port{c.a.node.id, c.a.num}, Port{c.b.node.id, c.b.num}
		if comparePorts(a, b) > 0 {
			a, b = b, a
		}
		f.Links = append(f.Links, Link{A: a, B: b, Speed: c.speed, Width: c.width, Latency: c.latency})
	}
	slices.SortFunc(f.Links, func(a, b Link) int { return comparePorts(a.A, b.A) })
	slices.SortStableFunc(s.notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	f.Notes = s.notes
	if fl := f.findFlaw(); fl != nil {
		if fl.part.list == inNodes {
			whole.line = s.nodes[fl.part.index].line
		}
		return nil, whole.errorf("%w", fl.err)
	}
	return f, nil
}

func comparePorts(a, b Port) int {
	return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Num, b.Num))
}
