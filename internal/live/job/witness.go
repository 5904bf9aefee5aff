//go:build linux

package job

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// resources is the number of resource limits: RLIM_NLIMITS.
const resources = 16

// witness is an idle child in this process's group. Go cannot see who sent a
// signal, or to whom. But one that was sent to the group, as Ctrl-C is, reaches
// the witness too, which leaves it pending; and a program must not get that one twice.
//
// If there is no cat to run, every signal counts as sent to this process alone.
type witness struct{ cmd *exec.Cmd }

func newWitness() *witness { return &witness{cmd: summon()} }

// summon starts a process that blocks the fatal signals, and ends when this one does.
func summon() *exec.Cmd {
	cmd := exec.Command("/bin/cat")
	cmd.Dir, cmd.Env = "/", []string{}
	if _, err := cmd.StdinPipe(); err != nil {
		return nil
	}
	runtime.LockOSThread() // A child inherits the mask of the thread that forks it.
	defer runtime.UnlockOSThread()
	var blocked, old unix.Sigset_t
	blocked.Val[0] = uint64(setOf(fatalSignals...))
	if unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &old) != nil {
		return nil
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) }()
	if cmd.Start() != nil {
		return nil
	}
	return cmd
}

// limits returns what a child starts with. They differ from this process's own, which Go raises.
func (w *witness) limits() map[int]unix.Rlimit {
	limits := make(map[int]unix.Rlimit)
	for resource := range resources {
		var limit unix.Rlimit
		if w.cmd != nil && unix.Prlimit(w.cmd.Process.Pid, resource, nil, &limit) == nil || unix.Getrlimit(resource, &limit) == nil {
			limits[resource] = limit
		}
	}
	return limits
}

func (w *witness) pending() signalSet {
	if w.cmd == nil {
		return 0
	}
	return signalsOf(proc.PID(w.cmd.Process.Pid), "ShdPnd")
}

func (w *witness) dismiss() {
	if w.cmd != nil {
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait()
		w.cmd = nil
	}
}

// take returns the signals that the group has had since the last call. The
// kernel signals a group's newest members first, so they include any that this process has had.
func (w *witness) take() signalSet {
	if w.pending() == 0 {
		return 0
	}
	// Only a new witness has nothing pending. The two overlap, so that no signal is missed.
	old := *w
	defer old.dismiss()
	w.cmd = summon()
	return old.pending()
}
