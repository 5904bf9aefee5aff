//go:build linux

// Package proc reaches into other processes: their memory, their descriptors and their children.
package proc

import (
	"bytes"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
)

// PID is the id of a process or of one of its threads.
type PID int

// tailLen is how much of a write lands after the rest: enough for the word that a program polls.
const tailLen = 8

// Read fills p from the process's memory.
func (pid PID) Read(addr adapter.Addr, p []byte) error {
	return pid.copy(unix.SYS_PROCESS_VM_READV, addr, p, 0)
}

// Write stores p in the process's memory, and its last bytes last: within one
// piece, the kernel's copy may store in any order.
func (pid PID) Write(addr adapter.Addr, p []byte) error {
	return pid.copy(unix.SYS_PROCESS_VM_WRITEV, addr, p, max(0, len(p)-tailLen))
}

// copy transfers p in two pieces, of which the second begins at split.
func (pid PID) copy(call uintptr, addr adapter.Addr, p []byte, split int) error {
	if len(p) == 0 {
		return nil
	}
	local := [2]unix.Iovec{{Base: &p[0]}, {Base: &p[split]}}
	local[0].SetLen(split)
	local[1].SetLen(len(p) - split)
	remote := [2]unix.RemoteIovec{{Base: uintptr(addr), Len: len(p)}}
	if runtime.GOARCH != "amd64" {
		// Where the CPU reorders stores, it is the lock that the kernel takes for each remote piece that orders them.
		remote = [2]unix.RemoteIovec{{Base: uintptr(addr), Len: split}, {Base: uintptr(addr) + uintptr(split), Len: len(p) - split}}
	}
	n, _, errno := unix.Syscall6(call, uintptr(pid),
		uintptr(unsafe.Pointer(&local)), uintptr(len(local)), uintptr(unsafe.Pointer(&remote)), uintptr(len(remote)), 0)
	switch {
	case errno != 0:
		return errno
	case int(n) < len(p):
		return unix.EFAULT
	}
	return nil
}

// ReadString reads the C string at addr into buf, and returns it without its NUL.
func (pid PID) ReadString(addr adapter.Addr, buf []byte) ([]byte, error) {
	const step = 256 // most paths are shorter
	page := adapter.Addr(os.Getpagesize())
	for n := 0; n < len(buf); {
		at := addr + adapter.Addr(n)
		piece := buf[n:min(len(buf), n+step, n+int(page-at%page))] // The next page may not exist.
		if err := pid.Read(at, piece); err != nil {
			return nil, err
		}
		if end := bytes.IndexByte(piece, 0); end >= 0 {
			return buf[:n+end], nil
		}
		n += len(piece)
	}
	return nil, unix.ENAMETOOLONG
}
