package partition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Check returns the flaws of the file, among them the GUIDs that are no port of a fabric.
// It fails if a port needs more than tableLen keys. Any port may be the subnet
// manager's, so once it has passed, [Table.Keys] fits whichever is.
func (t *Table) Check(f *topology.Fabric, tableLen int) ([]topology.Note, error) {
	if t == nil {
		return nil, nil
	}
	ports := make(map[wire.GUID]bool)
	for _, n := range f.Nodes {
		last := int(n.Ports)
		if n.Kind == topology.Switch {
			last = 1 // its ports share the GUID and the table of port 0
		}
		for num := 1; num <= last; num++ {
			p := Port{GUID: wire.GUID(n.PortGUID(topology.PortNum(num))), Kind: n.Kind}
			ports[p.GUID] = true
			if err := t.checkLength(p, n.Name, tableLen); err != nil {
				return nil, err
			}
		}
	}
	notes := slices.Concat(t.Notes, t.strangers(f, ports))
	slices.SortStableFunc(notes, func(a, b topology.Note) int { return cmp.Compare(a.Line, b.Line) })
	return notes, nil
}

func (t *Table) checkLength(p Port, node string, tableLen int) error {
	asSelf := Port{GUID: p.GUID, Kind: p.Kind, Self: true}
	if len(t.membersFor(asSelf)) <= tableLen || len(t.Keys(asSelf)) <= tableLen {
		return nil
	}
	when := ""
	if len(t.Keys(p)) <= tableLen {
		p, when = asSelf, " as the subnet manager's"
	}
	last := slices.MaxFunc(t.membersFor(p), func(a, b Member) int { return cmp.Compare(a.Last, b.Last) })
	return fmt.Errorf("%s:%d: port %v of %s needs %d P_Keys%s, and its table holds %d; take it out of some partitions",
		t.File, last.Line, topology.GUID(p.GUID), node, len(t.Keys(p)), when, tableLen)
}

// strangers returns a note for each GUID that is none of the ports, in the order of the file.
func (t *Table) strangers(f *topology.Fabric, ports map[wire.GUID]bool) []topology.Note {
	var unknown []Selector
	for who := range t.Members {
		if who.Class == 0 && !ports[who.GUID] {
			unknown = append(unknown, who)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	slices.SortFunc(unknown, func(a, b Selector) int { return cmp.Compare(t.Members[a][0].Last, t.Members[b][0].Last) })
	nodes := make(map[topology.GUID]*topology.Node, len(f.Nodes))
	for i := range f.Nodes {
		nodes[f.Nodes[i].GUID] = &f.Nodes[i]
	}
	book := notebook{file: t.File}
	for _, who := range unknown {
		guid, line := topology.GUID(who.GUID), t.Members[who][0].Line
		if n := nodes[guid]; n != nil {
			book.add(topology.Contradiction, line, "%v is the node GUID of %s, and is ignored; write the GUID of a port, such as %v", guid, n.Name, n.PortGUID(1))
		} else {
			book.add(topology.Contradiction, line, "the fabric has no port %v, so it is ignored; write a port GUID that ibstat shows, or remove it", guid)
		}
	}
	return book.all()
}
