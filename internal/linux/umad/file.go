//go:build linux

// Package umad is /dev/infiniband/umadN and issmN, by which a program sends and
// receives management datagrams at a port. It behaves as the kernel's
// drivers/infiniband/core/user_mad.c does, and its errors are errnos.
package umad

import (
	"sync"
	"sync/atomic"

	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
)

// Port is an adapter's port, with the lock that guards its fabric.
type Port struct {
	End    *mgmt.Port
	Agents *agent.Agents
	Fabric sync.Locker
}

// File is one open umad device.
type File struct {
	port Port
	*inbox
	// withPKey says which of the two headers the program uses.
	withPKey atomic.Bool

	// The fabric's lock guards these.
	clients [maxAgents]*client
	used    bool // an agent has been registered, so the header is settled
	closed  bool
}

// Open opens a port's umad device.
func Open(port Port) (*File, error) {
	in, err := newInbox()
	if err != nil {
		return nil, err
	}
	return &File{port: port, inbox: in}, nil
}

// Close ends the file's agents, and what they were waiting for.
func (f *File) Close() {
	f.port.Fabric.Lock()
	f.closed = true
	for id, c := range f.clients {
		if c != nil {
			c.Close()
			f.clients[id] = nil
		}
	}
	f.port.Fabric.Unlock()
	f.close()
}

// header returns the part of a header that the program knows of.
func (f *File) header(h *abi.MADHdr) []byte {
	if f.withPKey.Load() {
		return abi.Bytes(h)
	}
	return abi.Bytes(&h.MADHdrOld)
}
