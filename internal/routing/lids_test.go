package routing

import (
	"strings"
	"testing"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func TestAssignLIDs(t *testing.T) {
	f, err := topology.Read("f.yaml", strings.NewReader(`
version: 1
hosts:
  - {name: a, adapters: [{ports: 3}, x]}
  - idle
  - b
switches:
  - {name: "s[0-1]", ports: 3}
links: [b -- a/x, "a:3 -- s0", "a:1 -- s0"]
`))
	if err != nil {
		t.Fatal(err)
	}
	lids, err := AssignLIDs(f)
	if err != nil {
		t.Fatal(err)
	}
	// By node, from port 0.
	for id, ports := range [][]wire.LID{{0, 1, 0, 2}, {0, 3}, {0, 0}, {0, 4}, {5, 5, 5, 5}, {6, 6, 6, 6}} {
		for num, want := range ports {
			p := topology.Port{Node: topology.NodeID(id), Num: topology.PortNum(num)}
			if got := lids.Of(p); got != want {
				t.Errorf("%s has LID %d, want %d", f.PortName(p), got, want)
			}
		}
	}
}

func TestLIDsRunOut(t *testing.T) {
	// 45,723 hosts need 1,429 leaves, 1,440 spines and 1,024 cores; dropping links frees LIDs one by one.
	f, err := topology.Load("fattree:hosts=45723")
	if err != nil {
		t.Fatal(err)
	}
	excess := len(f.Nodes) - int(wire.MaxUnicastLID)
	f.Links = f.Links[excess-1:]
	if _, err := AssignLIDs(f); err == nil || !strings.Contains(err.Error(), "need 49152 LIDs, but a subnet has 49151") {
		t.Errorf("one LID too many gives %v", err)
	}
	f.Links = f.Links[1:]
	lids, err := AssignLIDs(f)
	if err != nil {
		t.Fatal(err)
	}
	if got := lids.Of(topology.Port{Node: topology.NodeID(len(f.Nodes) - 1)}); got != wire.MaxUnicastLID {
		t.Errorf("the last switch has LID %#x", got)
	}
}

func TestAssignLIDsKeepsThoseOfADump(t *testing.T) {
	f := load(t, "small")
	cases := []struct {
		given topology.Address
		lid   wire.LID
		count int
	}{
		{topology.Address{LID: 2}, 2, 1},
		{topology.Address{LID: 2}, 1, 1}, // taken
		{topology.Address{LID: 65535}, 3, 1},
		{topology.Address{LID: 4, LMC: 2}, 4, 4},
		{topology.Address{LID: 6}, 8, 1},          // inside the block above
		{topology.Address{LID: 33, LMC: 1}, 9, 1}, // not aligned
		{topology.Address{LID: 900}, 900, 1},
	}
	for i, c := range cases {
		c.given.Port = 1
		f.Nodes[f.Hosts[i].Adapters[0]].Addresses = []topology.Address{c.given}
	}
	routed := route(t, f, Options{})
	wantSound(t, routed)
	lids := routed.routes.LIDs
	for i, c := range cases {
		if p := (topology.Port{Node: f.Hosts[i].Adapters[0], Num: 1}); lids.Of(p) != c.lid || lids.Count(p) != c.count {
			t.Errorf("host %d has %d LIDs from %d, want %d from %d", i, lids.Count(p), lids.Of(p), c.count, c.lid)
		}
	}
	if lids.Last() != 900 {
		t.Errorf("the last LID is %d", lids.Last())
	}
}
