//go:build linux

package sysfs

import (
	"os"
	"sync"
	"testing"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func TestFilesReadAsTheKernelsDoAndFollowThePort(t *testing.T) {
	desc, err := topology.Load("small:speed=hdr100")
	if err != nil {
		t.Fatal(err)
	}
	f, err := fabric.New(desc, fabric.Options{Clock: event.NewClock(), Management: new(fabric.Management)})
	if err != nil {
		t.Fatal(err)
	}
	tree := New(t.TempDir(), &f.Hosts[1], f.Agents, new(sync.Mutex))
	expect := func(name, want string) {
		t.Helper()
		path, mapped := tree.Map("/sys/class/infiniband/ibfab0/" + name)
		if got, err := os.ReadFile(path); string(got) != want+"\n" {
			t.Errorf("%s is %q, want %q (%v, %v)", name, got, want, mapped, err)
		}
	}
	expect("node_desc", "host1 ibfab0")
	expect("ports/1/state", "4: ACTIVE")
	expect("ports/1/phys_state", "5: LinkUp")
	expect("ports/1/rate", "100 Gb/sec (2X HDR)")
	expect("ports/1/cap_mask", "0x0240e868")
	expect("ports/1/pkeys/0", "0xffff")
	expect("ports/1/pkeys/127", "0x0000")
	expect("ports/1/gids/0", "fe80:0000:0000:0000:021b:fa00:0000:0200")
	expect("ports/1/lid", "0x2")

	port := &f.Hosts[1].Devices[0].Ports[0]
	for _, why := range []incident.Reason{incident.NoReceive, incident.NoReceive, incident.Corrupted} {
		f.Net.Incidents.Add(incident.Record{Cause: incident.Cause{Reason: why}, Port: port.ID})
	}
	expect("ports/1/hw_counters/out_of_buffer", "2")
	expect("ports/1/hw_counters/out_of_sequence", "0")
	expect("ports/1/counters/symbol_error", "1")
	expect("ports/1/counters/port_xmit_discards", "0")

	f.Hosts[1].Devices[0].Ports[0].SetState(wire.PortInitializing)
	f.Hosts[1].Devices[0].Ports[0].LID = 0
	expect("ports/1/lid", "0x0")
	expect("ports/1/state", "2: INIT")
}

func TestCovers(t *testing.T) {
	for name, want := range map[string]bool{
		"/dev/infiniband": true, "/sys/class/infiniband_mad/umad0": true, "/sys/class/misc/rdma_cm/abi_version": true,
		"/dev/infiniband2": false, "/usr/include/infiniband/verbs.h": false, "/sys/class": false,
	} {
		if Covers(name) != want || want && !MayCover([]byte(name)) {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
