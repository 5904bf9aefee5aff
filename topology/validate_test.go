package topology

import (
	"bytes"
	"encoding/gob"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

func mustLoad(t *testing.T, spec string) *Fabric {
	t.Helper()
	f, err := Load(spec)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

// These are the mistakes that only a hand-built fabric can have; testdata has the others.
func TestValidate(t *testing.T) {
	const leaf = 8
	for _, tt := range []struct {
		spoil func(*Fabric)
		want  string
	}{
		{func(f *Fabric) { f.Hosts, f.Nodes = nil, nil }, "no hosts"},
		{func(f *Fabric) { f.Nodes[0].Addresses = []Address{{Port: 2}} }, "an address for port 2"},
		{func(f *Fabric) { f.Nodes[0].Addresses = []Address{{Port: 1}, {Port: 1}} }, "out of order"},
		{func(f *Fabric) { f.Nodes[0].Addresses = []Address{{Port: 1, LMC: 8}} }, "an LMC of 8"},
		{func(f *Fabric) { f.Nodes[0].Addresses = []Address{{Port: 1, GUID: f.Nodes[1].GUID}} }, "on a port"},
		{func(f *Fabric) { f.Hosts = f.Hosts[1:] }, `adapter "host0" is in no host`},
		{func(f *Fabric) { f.Hosts[0].Name = "-rf" }, "cannot be a name"},
		{func(f *Fabric) { f.Hosts[1].Name = "host0" }, `"host0" is used twice`},
		{func(f *Fabric) { f.Hosts[0].Adapters = nil }, "has no adapter"},
		{func(f *Fabric) { f.Hosts[0].Adapters[0] = -1 }, "not an adapter"},
		{func(f *Fabric) { f.Hosts[0].Adapters[0] = leaf }, "not an adapter"},
		{func(f *Fabric) { f.Hosts[1].Adapters[0] = 0 }, "list it once"},
		{func(f *Fabric) { f.Hosts[0].Addr = netip.IPv6Loopback() }, "not an IPv4 unicast address"},
		{func(f *Fabric) { f.Nodes[0].Name = "" }, "name is empty"},
		{func(f *Fabric) { f.Nodes[0].Name = "leaf0" }, `"leaf0" is used twice`},
		{func(f *Fabric) { f.Nodes[0].Kind = 0 }, "kind is unknown"},
		{func(f *Fabric) { f.Nodes[0].GUID = 0 }, "not a valid GUID"},
		{func(f *Fabric) { f.Nodes[0].GUID, f.Nodes[0].Ports = math.MaxUint64, 2 }, "no room for its ports"},
		{func(f *Fabric) { f.Nodes[0].Device = "../x" }, "cannot be a device name"},
		{func(f *Fabric) { f.Nodes[0].Latency = 1 }, "only a switch"},
		{func(f *Fabric) { f.Nodes[leaf].Device = "x" }, "only an adapter"},
		{func(f *Fabric) { f.Nodes[leaf].Ports = 255 }, "255 ports"},
		{func(f *Fabric) { f.Nodes[leaf].Latency = -1 }, "out of range"},
		{func(f *Fabric) { f.Links[0].B.Node = 11 }, "there are 11 nodes"},
		{func(f *Fabric) { f.Links[0].B.Num = 0 }, "no port leaf0:0"},
		{func(f *Fabric) { f.Links[0].Speed = GDR + 1 }, "speed is unknown"},
		{func(f *Fabric) { f.Links[0].Width = 3 }, "3 lanes"},
		{func(f *Fabric) { f.Links[0].Latency = maxLatency + 1 }, "out of range"},
	} {
		f := mustLoad(t, "small")
		tt.spoil(f)
		wantError(t, f.Validate(), tt.want)
	}
}

func TestPortGUID(t *testing.T) {
	if got := (Node{Kind: Adapter, GUID: 0x100}).PortGUID(2); got != 0x101 {
		t.Errorf("an adapter's second port has %v", got)
	}
	if got := (Node{Kind: Switch, GUID: 0x100}).PortGUID(2); got != 0x100 {
		t.Errorf("a switch's second port has %v", got)
	}
}

func TestGob(t *testing.T) {
	want := mustLoad(t, "small")
	want.Hosts[3].Addr = netip.MustParseAddr("127.0.1.1")
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(want); err != nil {
		t.Fatal(err)
	}
	got := new(Fabric)
	if err := gob.NewDecoder(&buf).Decode(got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
