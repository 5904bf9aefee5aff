package partition

import (
	"strings"
	"testing"

	"github.com/ibfab/ibfab/topology"
)

var fabric = &topology.Fabric{Nodes: []topology.Node{
	{Name: "leaf", Kind: topology.Switch, GUID: 0x10, Ports: 8},
	{Name: "a", Kind: topology.Adapter, GUID: 0x20, Ports: 2},
	{Name: "b", Kind: topology.Adapter, GUID: 0x30, Ports: 1, Addresses: []topology.Address{{Port: 1, GUID: 0x31}}},
}}

func TestCheckNotesStrangers(t *testing.T) {
	notes, err := read(t, "a: 0x10, 0x20, 0x21, 0x31, ALL, SELF\n0x30\n0x11;\nb, x: 0x11;").Check(fabric, 2)
	if err != nil {
		t.Fatal(err)
	}
	checkNotes(t, notes,
		"p.conf:2: 0x0000000000000030 is the node GUID of b, and is ignored; write the GUID of a port, such as 0x0000000000000031",
		"p.conf:3: the fabric has no port 0x0000000000000011,",
		`p.conf:4: "x" is no flag`)
	if notes, err := (*Table)(nil).Check(fabric, 1); notes != nil || err != nil {
		t.Errorf("no file: %v, %v", notes, err)
	}
}

func TestCheckTableLength(t *testing.T) {
	for text, want := range map[string]string{
		"1: ALL;\n2: 0x21;\n3: 0x20;": "p.conf:3: port 0x0000000000000020 of a needs 3 P_Keys, and its table holds 2",
		"1: ALL_SWITCHES;\n2: SELF;":  "p.conf:2: port 0x0000000000000010 of leaf needs 3 P_Keys as the subnet manager's,",
	} {
		table := read(t, text)
		if _, err := table.Check(fabric, 2); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
		if _, err := table.Check(fabric, 3); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}
