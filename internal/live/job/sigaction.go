//go:build linux

package job

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's struct. Its zero value is the default action, which os/signal cannot restore.
type sigaction struct{ handler, flags, restorer, mask uint64 }

func setAction(sig unix.Signal, action sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(action.mask), 0, 0)
	return old
}

// DieOfSignals is for a process that is about to become a program. A signal to
// its group is not sent again, so Go's handlers must not swallow it.
func DieOfSignals() {
	for _, sig := range fatalSignals {
		setAction(sig, sigaction{})
	}
}

// stopSelf takes SIGTSTP's default action. SIGSTOP would stop this process even where no shell is there to continue it.
func stopSelf() {
	runtime.LockOSThread() // A signal to the calling thread has its effect before the call returns.
	defer runtime.UnlockOSThread()
	caught := setAction(unix.SIGTSTP, sigaction{})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	setAction(unix.SIGTSTP, caught)
}
