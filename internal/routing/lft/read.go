package lft

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Engine is the name of routes that come from a file, as in OpenSM.
const Engine routing.Engine = "file"

// Read returns the routes that a dump of tables gives a fabric, and notes on
// where the two do not fit. Switches are matched by GUID. So are destinations,
// where the dump has their port GUIDs: the LIDs may have changed since.
func Read(file string, r io.Reader, f *topology.Fabric) (*routing.Routes, []topology.Note, error) {
	d, err := scan(file, r)
	if err != nil {
		return nil, nil, err
	}
	lids, err := routing.AssignLIDs(f)
	if err != nil {
		return nil, nil, err
	}
	m := matcher{dump: d, fabric: f, lids: lids}
	tables, err := m.match()
	if err != nil {
		return nil, nil, err
	}
	return &routing.Routes{Engine: Engine, Why: "the tables are those of " + file, LIDs: lids, Tables: tables}, m.notes, nil
}

type matcher struct {
	*dump
	fabric *topology.Fabric
	lids   *routing.LIDs
	notes  []topology.Note
}

func (m *matcher) note(kind topology.NoteKind, line int, format string, args ...any) {
	m.notes = append(m.notes, topology.Note{Kind: kind, File: m.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (m *matcher) match() ([]routing.Table, error) {
	ports := make(map[topology.GUID]topology.Port)
	for p := range Addressed(m.fabric, m.lids) {
		ports[m.fabric.Nodes[p.Node].PortGUID(p.Num)] = p
	}
	for id, n := range m.fabric.Nodes {
		if n.Kind == topology.Switch {
			ports[n.GUID] = topology.Port{Node: topology.NodeID(id)}
		}
	}
	lids := m.translateLIDs(ports)

	tables := make([]routing.Table, len(m.fabric.Nodes))
	matched := 0
	for _, t := range m.tables {
		p, known := ports[t.guid]
		if !known || m.fabric.Nodes[p.Node].Kind != topology.Switch {
			m.note(topology.Contradiction, t.line, "the fabric has no switch %v, so its table is ignored; dump the fabric and its tables together", t.guid)
			continue
		}
		if tables[p.Node] == nil {
			tables[p.Node] = m.emptyTable()
			matched++
		}
		m.merge(tables[p.Node], t, lids)
	}
	if matched == 0 {
		return nil, m.errorf(m.tables[0].line, "%s has none of the switches of these tables, such as %v; give the tables of the same cluster", m.fabric.Name, m.tables[0].guid)
	}
	for id, n := range m.fabric.Nodes {
		if n.Kind == topology.Switch && tables[id] == nil {
			tables[id] = m.emptyTable()
			m.note(topology.Trimmed, m.tables[len(m.tables)-1].line, "no table for switch %s follows this last one, so it forwards nothing; dump all tables, with dump_fts", n.Name)
		}
	}
	return tables, nil
}

func (m *matcher) emptyTable() routing.Table {
	return slices.Repeat(routing.Table{routing.NoRoute}, int(m.lids.Last())+1)
}

// merge adds one of the dump's tables to a switch's. A switch may have several, each for some of the LIDs.
func (m *matcher) merge(to routing.Table, from *table, lids []wire.LID) {
	differs := false
	for dumped, port := range from.ports {
		if lid := lids[dumped]; lid != 0 && port != routing.NoRoute {
			differs = differs || to[lid] != routing.NoRoute && to[lid] != port
			to[lid] = port
		}
	}
	if differs {
		m.note(topology.Contradiction, from.line, "switch %v has an earlier table that differs, and this one is used; dump the tables once", from.guid)
	}
}

// translateLIDs returns the fabric's LID for each of the dump's, or 0 if it has none.
func (m *matcher) translateLIDs(ports map[topology.GUID]topology.Port) []wire.LID {
	lids := make([]wire.LID, wire.MaxUnicastLID+1)
	taken := make([]bool, len(lids))
	paths := make(map[topology.Port]int) // how many of its LIDs have been seen
	for _, dumped := range slices.Sorted(maps.Keys(m.owners)) {
		o := m.owners[dumped]
		p, known := ports[o.guid]
		if !known {
			m.note(topology.Contradiction, o.line, "the fabric has no cabled port %v, so its routes are ignored; dump the fabric and its tables together", o.guid)
		} else if paths[p] < m.lids.Count(p) {
			lids[dumped] = m.lids.Of(p) + wire.LID(paths[p])
			taken[lids[dumped]] = true
			paths[p]++
		}
	}
	for lid := range m.lids.Last() + 1 {
		if _, named := m.owners[lid]; !named && !taken[lid] {
			lids[lid] = lid
		}
	}
	return lids
}

// Addressed yields the ports that have a LID. Port 0 stands for a switch.
func Addressed(f *topology.Fabric, lids *routing.LIDs) iter.Seq[topology.Port] {
	return func(yield func(topology.Port) bool) {
		for id, n := range f.Nodes {
			first, last := 1, int(n.Ports)
			if n.Kind == topology.Switch {
				first, last = 0, 0
			}
			for num := first; num <= last; num++ {
				if p := (topology.Port{Node: topology.NodeID(id), Num: topology.PortNum(num)}); lids.Of(p) != 0 && !yield(p) {
					return
				}
			}
		}
	}
}
