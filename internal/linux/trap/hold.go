//go:build linux

package trap

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Restart ends a call as a signal ends one that sleeps in the kernel: it fails
// with EINTR or is made again, as the handler asks. The value is ERESTARTSYS.
var Restart = Answer{response: response{error: -512}}

// Hold lets a call wait while others are served. The handler returns what Hold
// does, and the call gets what wait returns, which runs in a goroutine with a
// copy of it. Wait must end once the call is [Call.Signalled], or no longer [Call.Waits].
func (c *Call) Hold(wait func(*Call) Answer) Answer {
	held := *c
	c.held.Go(func() { held.reply(wait(&held)) })
	return Answer{held: true}
}

// Waits reports whether the caller is still there to be answered.
func (c *Call) Waits() bool {
	_, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.notification.id))
	return err == nil
}

// Signalled reports whether a signal has come for the caller of a held call. The
// kernel then only changes its sleep to one that cannot be interrupted. The masks
// of pending signals would not say which of a process's threads was chosen.
func (c *Call) Signalled() bool {
	state, _ := c.Status("State")
	return strings.HasPrefix(state, "D")
}
