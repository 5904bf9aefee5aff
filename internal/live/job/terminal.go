//go:build linux

package job

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// terminal is a pseudo-terminal between this process's terminal and a program
// in another session. A shell needs one of its own for job control.
type terminal struct {
	master, slave *os.File
	cooked        *term.State
	hangUp        *os.File // closed to say that the program has ended
	drained       chan struct{}
}

// isInteractive reports whether a user is at both ends, and this process has the terminal's attention.
func isInteractive() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && int(int32(foreground)) == unix.Getpgrp() && term.IsTerminal(unix.Stdout)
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
	t.cooked, _ = term.MakeRaw(unix.Stdin)
	go func() { _, _ = io.Copy(t.master, os.Stdin) }()
	go func() {
		defer close(t.drained)
		defer ended.Close()
		t.copyOutput(int(ended.Fd()))
	}()
}

// copyOutput copies until the program has ended and nothing is left. Waiting
// for the end of the file would also wait for the program's background jobs.
func (t *terminal) copyOutput(ended int) {
	buf := make([]byte, 32<<10)
	for {
		fds := []unix.PollFd{{Fd: int32(t.master.Fd()), Events: unix.POLLIN}, {Fd: int32(ended), Events: unix.POLLIN}}
		err := proc.Retry(func() error {
			_, err := unix.Poll(fds, -1)
			return err
		})
		if err != nil || fds[0].Revents&unix.POLLIN == 0 {
			return
		}
		n, readErr := t.master.Read(buf)
		if _, err := os.Stdout.Write(buf[:n]); errors.Join(readErr, err) != nil {
			return
		}
	}
}

func (t *terminal) close() {
	if t.hangUp != nil {
		t.hangUp.Close()
		<-t.drained
	}
	if t.cooked != nil {
		_ = term.Restore(unix.Stdin, t.cooked)
	}
	t.slave.Close()
	t.master.Close()
}
