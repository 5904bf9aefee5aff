//go:build linux

package trap

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/proc"
)

// The structs of linux/seccomp.h.
type (
	notification struct {
		id    uint64
		pid   uint32
		flags uint32
		nr    Number
		arch  uint32
		ip    uint64
		args  [6]uint64
	}
	response struct {
		id    uint64
		val   int64
		error int32
		flags uint32
	}
	addFD struct {
		id                              uint64
		flags, srcFD, newFD, newFDFlags uint32
	}
)

// Call is a system call that waits for its answer. It is valid until the handler returns.
type Call struct {
	// PID is the calling thread.
	proc.PID
	listener     int
	held         *sync.WaitGroup
	notification notification
}

// Number says which system call it is.
func (c *Call) Number() Number { return c.notification.nr }

// Int returns an argument that is a C int, such as a descriptor.
func (c *Call) Int(arg int) int { return int(int32(c.notification.args[arg])) }

// Size returns an argument that is a size_t.
func (c *Call) Size(arg int) uint64 { return c.notification.args[arg] }

// Addr returns an argument that is a pointer.
func (c *Call) Addr(arg int) adapter.Addr { return adapter.Addr(c.notification.args[arg]) }

// Thread returns the caller.
func (c *Call) Thread() proc.PID { return c.PID }

// Install gives the caller a copy of one of this process's descriptors, at its lowest free number.
func (c *Call) Install(fd int, closeOnExec bool) (int, error) {
	return c.install(addFD{srcFD: uint32(fd)}, closeOnExec)
}

// InstallAt is like [Call.Install] at a given number, as by dup2.
func (c *Call) InstallAt(fd, number int, closeOnExec bool) (int, error) {
	return c.install(addFD{flags: unix.SECCOMP_ADDFD_FLAG_SETFD, srcFD: uint32(fd), newFD: uint32(number)}, closeOnExec)
}

func (c *Call) install(add addFD, closeOnExec bool) (int, error) {
	add.id = c.notification.id
	if closeOnExec {
		add.newFDFlags = unix.O_CLOEXEC
	}
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

// Answer is the outcome of a call.
type Answer struct {
	response response
	held     bool // it comes later
}

// Continue lets the kernel carry the call out, as if it had not been trapped.
var Continue = Answer{response: response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}}

// Return answers with a value, or with an error if there is one. An error that wraps no errno is EIO.
func Return(value int, err error) Answer {
	if err == nil {
		return Answer{response: response{val: int64(value)}}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return Answer{response: response{error: -int32(errno)}}
}

// Fail answers with an error, or with zero if there is none.
func Fail(err error) Answer { return Return(0, err) }

// Listener receives the trapped calls of one program and all its descendants.
type Listener struct{ fd int }

// Serve answers calls one at a time until the last of those processes has
// ended, and closes the listener. The handler must not block: see [Call.Hold].
func (l Listener) Serve(handle func(*Call) Answer) {
	defer unix.Close(l.fd)
	// Hand the caller's CPU straight to this thread and back. Linux before 6.6 cannot, and is just slower.
	_ = unix.IoctlSetInt(l.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)

	call := &Call{listener: l.fd, held: new(sync.WaitGroup)}
	defer call.held.Wait()
	for poll := true; !poll || l.wait(); {
		call.notification = notification{}
		_, err := ioctl(l.fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call.notification))
		if poll = err != nil || !receiveEnds; err != nil {
			continue // The caller was interrupted or killed meanwhile, or the last process has ended.
		}
		call.PID = proc.PID(call.notification.pid)
		if answer := handle(call); !answer.held {
			call.reply(answer)
		}
	}
}

func (c *Call) reply(a Answer) {
	a.response.id = c.notification.id
	_, _ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a.response)) // The caller may have been killed.
}

// receiveEnds says that waiting for a call ends with the last process, as it
// does from Linux 6.11 on. Before that, each call must first be polled for.
var receiveEnds = func() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	}
	return major > 6 || major == 6 && minor >= 11
}()

// wait reports whether a call is pending, or else that no process is left to make one.
func (l Listener) wait() bool {
	for {
		poll := [1]unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
		switch _, err := unix.Poll(poll[:], -1); {
		case poll[0].Revents&unix.POLLIN != 0:
			return true
		case poll[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0, err != nil && !errors.Is(err, unix.EINTR):
			return false
		}
	}
}

// ioctl tells the Go runtime that it may block. As a raw call it would be
// restarted after the runtime's preemption signal, and stall the collector for good.
func ioctl(fd int, request uintptr, arg unsafe.Pointer) (int, error) {
	for {
		switch n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno {
		case 0:
			return int(n), nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}
