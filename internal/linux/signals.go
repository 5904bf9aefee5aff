//go:build linux

package linux

import (
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/linux/trap"
)

// kernelSigaction is the start of the struct that rt_sigaction takes.
type kernelSigaction struct{ handler, flags uint64 }

const (
	sigIgn    = 1
	saRestart = 0x10000000
)

// sigaction adds SA_RESTART to a handler of SIGCHLD. Without it, a signal makes
// a trapped call fail with EINTR. No program expects that of stat or open, and a
// shell with background jobs would take an existing file for a missing one.
func (*Task) sigaction(c *trap.Call) trap.Answer {
	var action kernelSigaction
	if c.Read(c.Addr(1), abi.Bytes(&action)) == nil && action.handler > sigIgn && action.flags&saRestart == 0 {
		action.flags |= saRestart
		_ = c.Write(c.Addr(1), abi.Bytes(&action)) // It is the C library's copy, on the stack.
	}
	return trap.Continue
}
