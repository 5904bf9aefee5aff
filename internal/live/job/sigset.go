//go:build linux

package job

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// signalSet is the kernel's sigset_t: bit n-1 stands for signal n.
type signalSet uint64

func setOf(signals ...unix.Signal) (s signalSet) {
	for _, sig := range signals {
		s |= 1 << (sig - 1)
	}
	return s
}

// signalsOf returns one of the sets in a process's status file, such as SigIgn.
func signalsOf(pid proc.PID, field string) signalSet {
	text, _ := pid.Status(field)
	mask, _ := strconv.ParseUint(text, 16, 64)
	return signalSet(mask)
}

func (s signalSet) has(sig unix.Signal) bool { return s&setOf(sig) != 0 }

func (s signalSet) list() (signals []unix.Signal) {
	for sig := unix.Signal(1); sig <= 64; sig++ {
		if s.has(sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}
