//go:build linux

package job

import (
	"io"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// resources is the number of resource limits: RLIM_NLIMITS.
const resources = 16

// witness is an idle child in this process's group. Go cannot see who sent a
// signal, or to whom. But one that was sent to the group, as Ctrl-C is, kills
// the witness too; and a program must not get that one twice.
//
// If there is no cat to run, every signal counts as sent to this process alone.
type witness struct {
	cmd   *exec.Cmd
	input io.Closer
	// limits are what a child starts with. They differ from this process's own, which Go raises.
	limits map[int]unix.Rlimit
}

func newWitness() *witness {
	w := &witness{limits: make(map[int]unix.Rlimit)}
	var core unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_CORE, &core)
	pid := w.summon()
	for resource := range resources {
		var limit unix.Rlimit
		if unix.Prlimit(int(pid), resource, nil, &limit) == nil || unix.Getrlimit(resource, &limit) == nil {
			w.limits[resource] = limit
		}
	}
	w.limits[unix.RLIMIT_CORE] = core
	return w
}

// summon starts the witness, and returns its id, or this process's if it cannot.
func (w *witness) summon() proc.PID {
	cmd := exec.Command("/bin/cat")
	cmd.Dir, cmd.Env = "/", []string{}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return proc.Self()
	}
	w.cmd, w.input = cmd, input
	_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) // or Ctrl-\ would leave its core
	return proc.PID(cmd.Process.Pid)
}

// dismiss ends the witness, and returns the signal that had already killed it, if any.
func (w *witness) dismiss() (killedBy unix.Signal) {
	if w.cmd == nil {
		return 0
	}
	w.input.Close()
	_ = w.cmd.Process.Signal(unix.SIGCONT) // It stops with its group, and may not have been woken with this process.
	_ = w.cmd.Wait()
	if state := w.cmd.ProcessState; state != nil {
		killedBy = state.Sys().(syscall.WaitStatus).Signal()
	}
	w.cmd = nil
	return killedBy
}

// saw reports whether a signal that this process has just had was sent to its
// whole group. The kernel signals a group's newest members first.
func (w *witness) saw(sig unix.Signal) bool {
	defer w.summon()
	return w.dismiss() == sig
}

// excuse replaces a witness that has been killed.
func (w *witness) excuse() {
	if w.cmd != nil && proc.PID(w.cmd.Process.Pid).Zombie() {
		w.saw(0)
	}
}
