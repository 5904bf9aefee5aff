//go:build linux

package job

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// signalKeys are the signals of a terminal's special characters, by their index in its modes.
var signalKeys = map[int]unix.Signal{unix.VINTR: unix.SIGINT, unix.VQUIT: unix.SIGQUIT, unix.VSUSP: unix.SIGTSTP}

// copyInput passes keys to the program. It never reads in the background, where that would stop this process.
func (t *terminal) copyInput() {
	buf := make([]byte, 4096)
	for poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}) == nil {
		if !inForeground() {
			time.Sleep(foregroundPoll) // The keys are somebody else's.
			continue
		}
		n, err := os.Stdin.Read(buf)
		if err != nil || t.press(buf[:n]) != nil {
			return
		}
	}
}

// press passes keys on. Ctrl-C and its like go to this process's group, as they
// would have without ibfab: a script that runs it must end or stop too.
func (t *terminal) press(keys []byte) error {
	modes, err := unix.IoctlGetTermios(int(t.slave.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	from := 0
	for i, key := range keys {
		if sig := signalOf(key, modes); sig != 0 && t.isForGroup(sig) {
			if modes.Lflag&unix.ECHO != 0 {
				_, _ = os.Stdout.Write([]byte{'^', key ^ 0x40})
			}
			_ = unix.Kill(0, sig)
			from = i + 1 // A terminal discards what was typed before.
		}
	}
	_, err = t.master.Write(keys[from:])
	return err
}

func signalOf(key byte, modes *unix.Termios) unix.Signal {
	const disabled = 0 // _POSIX_VDISABLE
	if modes.Lflag&unix.ISIG == 0 || key == disabled {
		return 0
	}
	for index, sig := range signalKeys {
		if modes.Cc[index] == key {
			return sig
		}
	}
	return 0
}

// isForGroup reports whether a key's signal concerns the whole job. It does not
// if the program does job control of its own, as a shell does, or wants to hear of Ctrl-Z.
func (t *terminal) isForGroup(sig unix.Signal) bool {
	foreground, noGroup := unix.IoctlGetUint32(int(t.master.Fd()), unix.TIOCGPGRP)
	session, noSession := unix.IoctlGetUint32(int(t.master.Fd()), unix.TIOCGSID)
	program := proc.PID(session)
	if noGroup != nil || noSession != nil || foreground != session || signalsOf(program, "SigIgn").has(unix.SIGTSTP) {
		return false
	}
	return sig != unix.SIGTSTP || !signalsOf(program, "SigCgt").has(sig)
}
