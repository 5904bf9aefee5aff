//go:build linux

package uverbs

import (
	"maps"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/linux/proc"
	"github.com/ibfab/ibfab/internal/wire"
)

func (c *Context) allocPD(Caller, *abi.Bare) (abi.Handle, error) {
	pd, err := c.device.AllocPD()
	if err != nil {
		return 0, err
	}
	return c.add(pd), nil
}

// hints are access flags that change nothing that a program can see.
const hints = abi.IB_UVERBS_ACCESS_HUGETLB | abi.IB_UVERBS_ACCESS_OPTIONAL_RANGE

// checkPinnable refuses memory that could not be pinned, although nothing is.
func checkPinnable(from Caller, request []byte) error {
	req, ok := abi.Load[abi.RegMR](request)
	if !ok || req.AccessFlags&abi.IB_UVERBS_ACCESS_ON_DEMAND != 0 {
		return nil // refused for another reason
	}
	return from.Thread().CheckMapped(adapter.Addr(req.Start), req.Length, adapter.Access(req.AccessFlags)&adapter.LocalWrite != 0)
}

func (c *Context) regMR(from Caller, req *abi.RegMR) (resp abi.RegMRResp, err error) {
	pd, err := find[*adapter.PD](c, req.PDHandle)
	switch {
	case err != nil:
		return resp, err
	case (req.Start-req.HCAVA)%uint64(os.Getpagesize()) != 0: // Adapters translate whole pages.
		return resp, unix.EINVAL
	case req.AccessFlags&abi.IB_UVERBS_ACCESS_ON_DEMAND != 0:
		return resp, unix.EOPNOTSUPP
	}
	owner, err := c.process(from.Thread())
	if err != nil {
		return resp, err
	}
	region := adapter.Region{
		Memory: owner, Addr: adapter.Addr(req.Start), Length: req.Length,
		IOVA: wire.VA(req.HCAVA), Access: adapter.Access(req.AccessFlags &^ hints),
	}
	mr, err := pd.RegisterMR(region)
	if err != nil {
		return resp, err
	}
	return abi.RegMRResp{MRHandle: c.add(mr), LKey: uint32(mr.LKey()), RKey: uint32(mr.RKey())}, nil
}

// process returns the process of a thread. A context can have several, through fork.
func (c *Context) process(thread proc.PID) (*proc.Process, error) {
	pid, err := thread.Leader()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.processes, func(_ proc.PID, p *proc.Process) bool { return p.Gone() })
	if c.processes[pid] == nil {
		p, err := proc.Open(pid)
		if err != nil {
			return nil, err
		}
		c.processes[pid] = p
	}
	return c.processes[pid], nil
}

func (c *Context) allocMW(_ Caller, req *abi.AllocMW) (resp abi.AllocMWResp, err error) {
	pd, err := find[*adapter.PD](c, req.PDHandle)
	if err != nil {
		return resp, err
	}
	mw, err := pd.AllocMW(adapter.WindowType(req.MWType))
	if err != nil {
		return resp, err
	}
	return abi.AllocMWResp{MWHandle: c.add(mw), RKey: uint32(mw.RKey())}, nil
}
