package lft

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

var kindNames = map[topology.Kind]string{
	topology.Switch: "Switch", topology.Router: "Router", topology.Adapter: "Channel Adapter", topology.Aggregator: "Channel Adapter",
}

// Write writes tables as OpenSM dumps them, and so as its file engine loads
// them. Each entry names its port's GUID, by which OpenSM finds the LID that it has itself assigned.
func Write(out io.Writer, f *topology.Fabric, r *routing.Routes) error {
	// A large fabric has tens of millions of entries, so what repeats is formatted once.
	type destination struct{ before, after string }
	destinations := make([]destination, r.LIDs.Last()+1)
	for p := range Addressed(f, r.LIDs) {
		n := &f.Nodes[p.Node]
		after := fmt.Sprintf(" # %s portguid %v: '%s'\n", kindNames[n.Kind], n.PortGUID(p.Num), describe(n))
		for i := range r.LIDs.Count(p) {
			lid := int(r.LIDs.Of(p)) + i
			destinations[lid] = destination{fmt.Sprintf("0x%04x ", lid), after}
		}
	}

	w := bufio.NewWriterSize(out, 1<<16)
	var line []byte
	for id, table := range r.Tables {
		n := &f.Nodes[id]
		if n.Kind != topology.Switch {
			continue
		}
		fmt.Fprintf(w, "Unicast lids [0-%d] of switch Lid %d guid %v ('%s'):\n",
			r.LIDs.Last(), r.LIDs.Of(topology.Port{Node: topology.NodeID(id)}), n.GUID, describe(n))
		for lid, port := range table[:min(len(table), len(destinations))] {
			if d := destinations[lid]; port != routing.NoRoute && d.before != "" {
				line = append(append(line[:0], d.before...), '0'+byte(port/100), '0'+byte(port/10%10), '0'+byte(port%10))
				line = append(line, d.after...)
				if _, err := w.Write(line); err != nil {
					return err
				}
			}
		}
		fmt.Fprintf(w, "%d lids dumped\n", r.LIDs.Last())
	}
	return w.Flush()
}

// describe returns a node's description on one short line: OpenSM takes what follows 1,022 bytes for the next.
func describe(n *topology.Node) string {
	const maxDescription = 64
	text := cmp.Or(n.Description, n.Name)
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxDescription)])
}
