//go:build linux

package job

import (
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/live/control"
)

var (
	// fatalSignals would end this process, and are meant for the program.
	fatalSignals = []unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	// terminalSignals reach a program by themselves if it is in this process's group.
	terminalSignals = []unix.Signal{unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT}
)

func (j *Job) catchSignals() {
	if j.signals != nil {
		return
	}
	j.signals = make(chan os.Signal, 16)
	caught := fatalSignals
	if !j.joined {
		caught = slices.Concat(caught, terminalSignals)
	}
	for _, sig := range caught {
		if !slices.Contains(j.state.Ignored, sig) {
			signal.Notify(j.signals, sig)
		}
	}
	go func() {
		for sig := range j.signals {
			j.pass(sig.(unix.Signal))
		}
	}()
}

func (j *Job) pass(sig unix.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := control.Signal{Number: sig, ToGroup: true}
	switch {
	case len(j.processes) == 0:
		return
	case sig == unix.SIGWINCH && j.pty != nil:
		j.pty.resize()
		return
	case sig == unix.SIGTSTP:
		// The kernel drops SIGTSTP for a group that has no shell in its session.
		s.Number = unix.SIGSTOP
		defer func() { _ = unix.Kill(os.Getpid(), unix.SIGSTOP) }()
	case slices.Contains(fatalSignals, sig):
		s.ToGroup = j.witness.saw(sig)
	}
	for _, p := range j.processes {
		p.Signal(s)
	}
}

// Terminate asks one program to end.
func (j *Job) Terminate(p *control.Process) {
	j.mu.Lock()
	defer j.mu.Unlock()
	p.Signal(control.Signal{Number: unix.SIGTERM})
}
