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
			j.relay(sig.(unix.Signal))
		}
	}()
}

// relay passes on a signal, and any that have come with it. The witness cannot
// count, so it answers for all that arrive until it has seen no more.
func (j *Job) relay(first unix.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	signals, toGroup := []unix.Signal{first}, j.expected
	for seen := j.witness.take(); seen != 0; seen = j.witness.take() {
		toGroup |= seen
		signals = append(signals, j.arrived(first)...)
	}
	j.expected = toGroup &^ setOf(signals...)
	for _, sig := range signals {
		j.pass(sig, toGroup.has(sig))
	}
}

// arrived returns the signals that wait to be relayed. It needs to be told one that is caught.
func (j *Job) arrived(caught unix.Signal) (signals []unix.Signal) {
	flush := make(chan os.Signal, 1)
	signal.Notify(flush, caught)
	signal.Stop(flush) // waits until the runtime has delivered all that it has received
	for len(j.signals) > 0 {
		signals = append(signals, (<-j.signals).(unix.Signal))
	}
	return signals
}

func (j *Job) pass(sig unix.Signal, toGroup bool) {
	switch {
	case len(j.processes) == 0:
	case sig == unix.SIGWINCH && j.pty != nil:
		j.pty.resize()
	case sig == unix.SIGTSTP:
		j.suspend()
	default:
		j.signal(control.Signal{Number: sig, ToGroup: toGroup || slices.Contains(terminalSignals, sig)})
	}
}

func (j *Job) signal(s control.Signal) {
	for _, p := range j.processes {
		p.Signal(s)
	}
}

// suspend stops the programs and this process, and returns when they go on.
func (j *Job) suspend() {
	// The kernel drops SIGTSTP for a group that has no shell in its session.
	j.signal(control.Signal{Number: unix.SIGSTOP, ToGroup: true})
	if j.pty != nil {
		j.pty.lend(stopSelf)
	} else {
		stopSelf()
	}
	j.signal(control.Signal{Number: unix.SIGCONT, ToGroup: true})
}

// Terminate asks one program to end.
func (j *Job) Terminate(p *control.Process) {
	j.mu.Lock()
	defer j.mu.Unlock()
	p.Signal(control.Signal{Number: unix.SIGTERM})
}
