package verbs

import (
	"container/list"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/topology"
)

// Device is an open adapter, like an ibv_context. An adapter can be opened many
// times; each Device has its own objects and events.
type Device struct {
	object
	driver  *Driver
	handle  *fabric.Handle
	adapter fabric.Device

	objects   [kindDevice]map[*object]struct{}
	events    list.List // of pendingEvent
	eventBell bell
}

func (d *Device) attach(a fabric.Device) error {
	d.adapter = a
	return nil
}

// Close closes the device and every object made from it. Waits that are blocked
// on them return [ErrClosed].
func (d *Device) Close() error {
	err := use(d, "Close", func() error { return d.closeAll() })
	if err == nil {
		d.driver.forget(d)
	}
	return err
}

func (d *Device) closeAll() error {
	for _, objects := range d.objects {
		for o := range objects {
			if err := o.close(); err != nil {
				return err
			}
		}
	}
	d.closed = true
	d.eventBell.ring()
	return nil
}

// DeviceAttr describes an adapter. All who open it share its limits.
type DeviceAttr struct {
	Name  string // such as "ibfab0"
	GUID  topology.GUID
	Ports topology.PortNum // they are numbered from 1

	MaxPDs, MaxMRs, MaxMWs, MaxCQs, MaxQPs, MaxSRQs, MaxAHs int //nolint:revive // QPs is a plural, not QPS.

	MaxCQEs     int // in one CQ
	MaxWRs      int // in one work queue
	MaxSGEs     int // in one work request
	MaxInline   int // bytes
	MaxMessage  int // bytes
	MaxRdAtomic int // reads and atomics outstanding, at each end of a QP
}

// Query returns the attributes of the adapter.
func (d *Device) Query() (DeviceAttr, error) {
	return get(d, "Query", func() (DeviceAttr, error) {
		return DeviceAttr{
			Name: d.adapter.Name, GUID: d.adapter.Node.GUID, Ports: d.adapter.Node.Ports,

			MaxPDs: adapter.MaxPDs, MaxMRs: adapter.MaxMRs, MaxMWs: adapter.MaxMWs, MaxCQs: adapter.MaxCQs,
			MaxQPs: adapter.MaxQPs, MaxSRQs: adapter.MaxSRQs, MaxAHs: adapter.MaxAHs,

			MaxCQEs: adapter.MaxCQEs, MaxWRs: adapter.MaxWRs, MaxSGEs: adapter.MaxSGEs,
			MaxInline: adapter.MaxInline, MaxMessage: adapter.MaxMessage, MaxRdAtomic: adapter.MaxReads,
		}, nil
	})
}

// PortState is the logical state of a port.
type PortState uint8

// The states of a port.
const (
	PortDown   PortState = 1 // it has no link
	PortInit   PortState = 2 // it has a link and no LID
	PortActive PortState = 4
)

// String returns the state as ibstat prints it.
func (s PortState) String() string { return nameOf(portStateNames, s) }

var portStateNames = map[PortState]string{PortDown: "Down", PortInit: "Initializing", PortActive: "Active"}

// PortAttr describes a port.
type PortAttr struct {
	State PortState
	GUID  topology.GUID
	LID   LID
	SMLID LID // where the subnet manager is
	MTU   MTU

	// Speed and Width are zero if the port has no link.
	Speed topology.Speed
	Width topology.Width

	// GIDs and PKeys are the port's tables, up to the last entry in use.
	GIDs  []GID
	PKeys []PKey
}

// QueryPort returns the attributes of a port.
func (d *Device) QueryPort(num topology.PortNum) (PortAttr, error) {
	return get(d, "QueryPort", func() (PortAttr, error) {
		p, err := d.adapter.Port(num)
		if err != nil {
			return PortAttr{}, err
		}
		attr := PortAttr{
			State: PortState(p.State()), GUID: topology.GUID(p.GUID),
			LID: LID(p.LID), SMLID: LID(p.SMLID), MTU: mtuOf(adapter.MaxMTU),
		}
		if link := p.Trained(); attr.State != PortDown {
			attr.Speed, attr.Width = link.Speed, link.Width
		}
		for gid, ok := p.GID(0); ok; gid, ok = p.GID(len(attr.GIDs)) {
			attr.GIDs = append(attr.GIDs, GID(gid))
		}
		for _, key := range p.PKeys {
			attr.PKeys = append(attr.PKeys, PKey(key))
		}
		return attr, nil
	})
}
