//go:build linux

package job

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// terminal is a pseudo-terminal between this process's terminal and a program
// in another session. A shell needs one of its own for job control.
type terminal struct {
	master, slave *os.File
	hangUp        *os.File // closed to say that the program has ended
	drained       chan struct{}

	mu     sync.Mutex
	cooked *term.State // the real terminal's modes, while it is raw
	closed bool
}

// foregroundPoll is how often a job in the background looks whether it still is: a shell's fg tells it nothing.
const foregroundPoll = 100 * time.Millisecond

// isInteractive reports whether a user is at both ends, and this process has the terminal's attention.
func isInteractive() bool { return inForeground() && term.IsTerminal(unix.Stdout) }

func inForeground() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && int(int32(foreground)) == unix.Getpgrp()
}

func openTerminal() (*terminal, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a pseudo-terminal: %w", err)
	}
	t := &terminal{master: master, slave: slave}
	if modes, err := term.GetState(unix.Stdin); err == nil {
		_ = term.Restore(int(slave.Fd()), modes)
	}
	t.resize()
	return t, nil
}

func (t *terminal) resize() { _ = pty.InheritSize(os.Stdin, t.master) }

// replacements puts the pseudo-terminal wherever the real one is.
func (t *terminal) replacements() map[int]*os.File {
	files := make(map[int]*os.File)
	for _, fd := range []int{unix.Stdin, unix.Stdout, unix.Stderr} {
		if term.IsTerminal(fd) {
			files[fd] = t.slave
		}
	}
	return files
}

// relay begins to pass every key to the program, and its output back.
func (t *terminal) relay() {
	ended, hangUp, err := os.Pipe()
	if err != nil {
		return
	}
	t.hangUp, t.drained = hangUp, make(chan struct{})
	t.tryClaim()
	go t.copyInput()
	go func() {
		defer close(t.drained)
		defer ended.Close()
		t.copyOutput(int(ended.Fd()))
	}()
}

// tryClaim makes the real terminal raw, and reports whether that is settled: it is not in the background.
func (t *terminal) tryClaim() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed && t.cooked == nil && inForeground() {
		t.cooked, _ = term.MakeRaw(unix.Stdin)
	}
	return t.closed || inForeground()
}

func (t *terminal) claim() {
	for !t.tryClaim() {
		time.Sleep(foregroundPoll)
	}
}

// lend gives the real terminal its modes back during a call, and until this process is in the foreground again.
func (t *terminal) lend(call func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cooked != nil && inForeground() {
		_ = term.Restore(unix.Stdin, t.cooked)
	}
	t.cooked = nil
	call()
	go t.claim()
}

// copyOutput copies until the program has ended and nothing is left. Waiting
// for the end of the file would also wait for the program's background jobs.
func (t *terminal) copyOutput(ended int) {
	buf := make([]byte, 32<<10)
	for {
		fds := []unix.PollFd{{Fd: int32(t.master.Fd()), Events: unix.POLLIN}, {Fd: int32(ended), Events: unix.POLLIN}}
		if poll(fds) != nil || fds[0].Revents&unix.POLLIN == 0 {
			return
		}
		n, readErr := t.master.Read(buf)
		if _, err := os.Stdout.Write(buf[:n]); errors.Join(readErr, err) != nil {
			return
		}
	}
}

func poll(fds []unix.PollFd) error {
	return proc.Retry(func() error {
		_, err := unix.Poll(fds, -1)
		return err
	})
}

func (t *terminal) close() {
	if t.hangUp != nil {
		t.hangUp.Close()
		<-t.drained
	}
	t.lend(func() { t.closed = true })
	t.slave.Close()
	t.master.Close()
}
