package fabric

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/topology"
)

func build(t *testing.T, yaml string) *Fabric {
	t.Helper()
	desc, err := topology.Read("lab", strings.NewReader("version: 1\n"+yaml))
	if err != nil {
		t.Fatal(err)
	}
	f, err := New(desc, Options{Clock: event.NewClock()})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

const mixed = `
hosts:
  - name: gpu
    adapters: mlx5_[0-1]
  - name: storage
    adapters:
      - ports: 2
switches: [leaf]
links:
  - gpu/mlx5_0 -- leaf
  - gpu/mlx5_1 -- leaf
  - storage:1 -- leaf
`

func TestCabledPortsAreActive(t *testing.T) {
	for yaml, want := range map[string]string{
		mixed:                            "mlx5_0 Active lid=1 sm=4; mlx5_1 Active lid=2 sm=4; ibfab0 Active lid=3 sm=4; ibfab0 Down lid=0 sm=0; ",
		"hosts: [a, b]\nlinks: [a -- b]": "ibfab0 Active lid=1 sm=1; ibfab0 Active lid=2 sm=1; ",
	} {
		var got strings.Builder
		for _, h := range build(t, yaml).Hosts {
			for _, d := range h.Devices {
				for i := range d.Ports {
					p := &d.Ports[i]
					fmt.Fprintf(&got, "%s %v lid=%d sm=%d; ", d.Name, p.State(), p.LID, p.SMLID)
				}
			}
		}
		if got.String() != want {
			t.Errorf("got  %s\nwant %s", &got, want)
		}
	}
}

func TestAddressesAvoidThoseThatWereChosen(t *testing.T) {
	f := build(t, "hosts: [a, {name: b, addr: 10.0.0.1}, c, {name: d, addr: 127.1.0.3}, e]")
	for i, want := range []string{"127.1.0.1", "10.0.0.1", "127.1.0.4", "127.1.0.3", "127.1.0.6"} {
		if h := f.Hosts[i]; h.Addr.String() != want {
			t.Errorf("%s has %v, want %s", h.Name, h.Addr, want)
		}
	}
}

func TestLookUp(t *testing.T) {
	gpu, err := build(t, mixed).Host("gpu")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"": "mlx5_0", "mlx5_1": "mlx5_1"} {
		if d, err := gpu.Device(name); err != nil || d.Name != want {
			t.Errorf("device %q is %q, error %v", name, d.Name, err)
		}
	}

	_, noDevice := gpu.Device("ib0")
	_, noHost := build(t, "base: small").Host("host8")
	for want, err := range map[string]error{
		`host gpu has no device "ib0"; it has [mlx5_0, mlx5_1]`:                       noDevice,
		`fabric lab has no host "host8"; its hosts are host0, host1, host2, …, host7`: noHost,
	} {
		if fmt.Sprint(err) != want {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestAnInvalidDescriptionIsRefused(t *testing.T) {
	if _, err := New(&topology.Fabric{}, Options{Clock: event.NewClock()}); err == nil {
		t.Error("built a fabric with no host")
	}
}
