//go:build linux

package sysfs

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/wire"
)

// FirmwareVersion is what an adapter reports as its firmware.
var FirmwareVersion = fmt.Sprintf("%d.0.0", adapter.FirmwareMajor)

// attribute is a file of one line. It is read with the fabric locked.
type attribute func() string

// directory adds attributes below a path.
type directory struct {
	files map[string]attribute
	path  string
}

func (d directory) sub(name string) directory { return directory{d.files, d.path + "/" + name} }

func (d directory) changing(name string, a attribute) { d.files[d.path+"/"+name] = a }

func (d directory) fixed(name, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	d.changing(name, func() string { return text })
}

// describe lists a host's files by their paths, in the formats of the kernel's drivers/infiniband/core/sysfs.c.
func (t *Tree) describe() map[string]attribute {
	root := directory{files: make(map[string]attribute)}
	verbs, mads := root.sub("sys/class/infiniband_verbs"), root.sub("sys/class/infiniband_mad")
	verbs.fixed("abi_version", "%d", abi.IB_USER_VERBS_ABI_VERSION)
	mads.fixed("abi_version", "%d", abi.IB_USER_MAD_ABI_VERSION)
	for _, d := range t.host.Devices {
		describeDevice(root.sub("sys/class/infiniband").sub(d.Name), d, t.agents)
	}
	for _, n := range t.nodes {
		dir := mads.sub(n.Name())
		if n.Kind == Verbs {
			dir = verbs.sub(n.Name())
			dir.fixed("abi_version", "%d", abi.RXE_UVERBS_ABI_VERSION)
		} else {
			dir.fixed("port", "%d", n.Port.Num)
		}
		major, minor := unix.Major(n.Number()), unix.Minor(n.Number())
		dir.fixed("ibdev", "%s", n.Device.Name)
		dir.fixed("dev", "%d:%d", major, minor)
		dir.fixed("uevent", "MAJOR=%d\nMINOR=%d\nDEVNAME=infiniband/%s\nDEVMODE=0666", major, minor, n.Name())
		root.sub("dev/infiniband").fixed(n.Name(), "") // only to be listed
	}
	return root.files
}

func describeDevice(dir directory, d fabric.Device, agents *agent.Agents) {
	dir.fixed("uevent", "NAME=%s", d.Name)
	dir.fixed("node_type", "%d: CA", abi.IBV_NODE_CA)
	dir.fixed("node_desc", "%s", agents.Description(d.Ports[0].ID.Node))
	dir.fixed("node_guid", "%v", wire.GUID(d.Node.GUID))
	dir.fixed("sys_image_guid", "%v", d.SystemGUID())
	dir.fixed("fw_ver", "%s", FirmwareVersion)
	dir.fixed("hca_type", "ibfab")
	dir.fixed("board_id", "IBFAB")
	dir.fixed("hw_rev", "0x0")
	for i := range d.Ports {
		port := dir.sub("ports").sub(strconv.Itoa(i + 1))
		describePort(port, &d.Ports[i])
		describeCounters(port, &d.Ports[i], agents)
	}
}

var stateNames = map[wire.PortState]string{wire.PortDown: "DOWN", wire.PortInitializing: "INIT", wire.PortArmed: "ARMED", wire.PortActive: "ACTIVE"}

func describePort(dir directory, p *adapter.Port) {
	dir.fixed("link_layer", "InfiniBand")
	dir.changing("sm_sl", func() string { return strconv.Itoa(int(p.SMSL)) })
	dir.fixed("gid_attrs/types/0", "IB/RoCE v1")
	dir.changing("state", func() string { return fmt.Sprintf("%d: %s", p.State(), stateNames[p.State()]) })
	dir.changing("phys_state", func() string { return fmt.Sprintf("%d: %[1]v", p.PhysicalState()) })
	dir.changing("lid", func() string { return fmt.Sprintf("%#x", p.LID) })
	dir.changing("lid_mask_count", func() string { return strconv.Itoa(int(p.LMC)) })
	dir.changing("sm_lid", func() string { return fmt.Sprintf("%#x", p.SMLID) })
	dir.changing("cap_mask", func() string { return fmt.Sprintf("%#08x", p.Capabilities()) })
	dir.changing("rate", func() string {
		link := p.Trained()
		gbps := strings.TrimSuffix(fmt.Sprintf("%.1f", float64(link.NominalRate())/1e9), ".0")
		return fmt.Sprintf("%s Gb/sec (%dX %v)", gbps, link.Width, link.Speed)
	})
	for i := range adapter.GIDTableLen {
		dir.sub("gids").changing(strconv.Itoa(i), func() string {
			if gid, ok := p.GID(i); ok {
				return gid.String()
			}
			return wire.GID{}.String()
		})
	}
	for i := range adapter.PKeyTableLen {
		dir.sub("pkeys").changing(strconv.Itoa(i), func() string { return fmt.Sprintf("%#04x", p.PKey(i)) })
	}
}
