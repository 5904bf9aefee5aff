//go:build linux

package umad

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

// The kernel's limits.
const (
	maxAgents                = 32
	classLimit   mad.Class   = 0x50
	versionLimit mad.Version = 0x83
	maxOUI                   = 1<<24 - 1
)

// client is what the kernel calls an agent.
type client struct {
	*mgmt.Client
	id abi.AgentID
	// awaiting is the cost of its requests that have had no response yet.
	awaiting int
}

// Ioctl carries out a request whose argument is at arg.
func (f *File) Ioctl(from adapter.Memory, request uint32, arg adapter.Addr) error {
	switch request {
	case abi.IB_USER_MAD_REGISTER_AGENT:
		var r abi.MADRegReq
		if err := from.Read(arg, abi.Bytes(&r)); err != nil {
			return err
		}
		return f.register(from, arg, request, abi.MADRegReq2{
			QPN: uint32(r.QPN), MgmtClass: r.MgmtClass, MgmtClassVersion: r.MgmtClassVersion, MethodMask: r.MethodMask,
			OUI: uint32(r.OUI[0])<<16 | uint32(r.OUI[1])<<8 | uint32(r.OUI[2]), RMPPVersion: r.RMPPVersion,
		})
	case abi.IB_USER_MAD_REGISTER_AGENT2:
		var r abi.MADRegReq2
		if err := from.Read(arg, abi.Bytes(&r)); err != nil {
			return err
		}
		if r.Flags&^abi.IB_USER_MAD_REG_FLAGS_CAP == 0 {
			return f.register(from, arg, request, r)
		}
		r.Flags = abi.IB_USER_MAD_REG_FLAGS_CAP // The program learns which it may ask for.
		if err := from.Write(arg+adapter.Addr(unsafe.Offsetof(r.Flags)), abi.Bytes(&r.Flags)); err != nil {
			return err
		}
		return unix.EINVAL
	case abi.IB_USER_MAD_UNREGISTER_AGENT:
		var id abi.AgentID
		if err := from.Read(arg, abi.Bytes(&id)); err != nil {
			return err
		}
		return f.unregister(id)
	case abi.IB_USER_MAD_ENABLE_PKEY:
		return f.enablePKey()
	}
	return unix.ENOTTY
}

func (f *File) register(from adapter.Memory, arg adapter.Addr, request uint32, req abi.MADRegReq2) error {
	r, ok := registration(req)
	if !ok {
		return unix.EINVAL
	}
	id, err := f.add(r, request == abi.IB_USER_MAD_REGISTER_AGENT2)
	if err != nil {
		return err
	}
	if err = from.Write(arg, abi.Bytes(&id)); err != nil {
		_ = f.unregister(id) // Another thread may have done so.
	}
	return err
}

// registration checks a request. One for class 0 serves no method, and gets only responses.
func registration(req abi.MADRegReq2) (r mgmt.Registration, ok bool) {
	qp, userRMPP := wire.QPN(req.QPN), req.Flags&abi.IB_USER_MAD_USER_RMPP != 0
	r = mgmt.Registration{Class: mad.Class(req.MgmtClass), RMPP: req.RMPPVersion != 0 && !userRMPP}
	if qp > wire.GeneralQPN || req.RMPPVersion > mad.RMPPVersion {
		return r, false
	}
	if r.Class == 0 {
		return r, !userRMPP
	}
	r.Version, r.OUI = mad.Version(req.MgmtClassVersion), mad.OUI(req.OUI)
	for m := range mad.Response {
		if req.MethodMask[m/8]&(1<<(m%8)) != 0 {
			r.Methods = append(r.Methods, m)
		}
	}
	switch {
	case r.Version >= versionLimit, r.Class >= classLimit && r.Class != mad.DirectedRoute,
		r.OUI > maxOUI, r.OUI == 0 && r.Class.HasOUI(),
		req.RMPPVersion != 0 && !r.Class.HasRMPP(), r.Class.IsSubnet() != (qp == wire.SubnetQPN):
		return r, false
	}
	return r, true
}

func (f *File) add(r mgmt.Registration, withPKey bool) (abi.AgentID, error) {
	f.port.Fabric.Lock()
	defer f.port.Fabric.Unlock()
	free := slices.Index(f.clients[:], nil)
	switch {
	case f.closed:
		return 0, unix.EBADF
	case free < 0:
		return 0, unix.ENOMEM
	}
	c := &client{id: abi.AgentID(free)}
	var err error
	if c.Client, err = f.port.End.Register(r, func(d *mgmt.Datagram) { f.receive(c, d) }); err != nil {
		return 0, unix.EINVAL
	}
	if !f.used && withPKey {
		f.withPKey.Store(true)
	}
	f.clients[free], f.used = c, true
	return c.id, nil
}

// client returns an agent, or nil. The fabric is locked.
func (f *File) client(id abi.AgentID) *client {
	if id >= maxAgents {
		return nil
	}
	return f.clients[id]
}

func (f *File) unregister(id abi.AgentID) error {
	f.port.Fabric.Lock()
	defer f.port.Fabric.Unlock()
	c := f.client(id)
	if c == nil {
		return unix.EINVAL
	}
	c.Close()
	f.clients[id] = nil
	return nil
}

func (f *File) enablePKey() error {
	f.port.Fabric.Lock()
	defer f.port.Fabric.Unlock()
	if f.used {
		return unix.EINVAL
	}
	f.withPKey.Store(true)
	return nil
}
