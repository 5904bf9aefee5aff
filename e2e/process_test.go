//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is how long a test waits for anything. Only a hang should use it up.
const patience = 3 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until a check passes.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

// matches returns the matches of a pattern in which ^ and $ are the ends of a line.
func matches(text, pattern string) [][]string {
	return regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1)
}

func checkMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if matches(text, pattern) == nil {
			t.Errorf("no match for %#q in:\n%s", pattern, text)
		}
	}
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (tr *transcript) Write(b []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(b)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

// process is a command that a test talks to.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	pid            pid
	stdin          io.WriteCloser
	stdout, stderr transcript
	awaited        int           // how much of stdout await has used up
	done           chan struct{} // closed once it has ended and nothing holds its output open
}

// start starts a command, with pipes for the standard descriptors that it does not have yet.
func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdin == nil {
		var err error
		p.stdin, err = cmd.StdinPipe()
		must(t, err)
	}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	must(t, cmd.Start())
	p.pid = pid(cmd.Process.Pid)
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return p
}

func (p *process) String() string {
	return fmt.Sprintf("%q\n--- stdout\n%s\n--- stderr\n%s", p.cmd.Args, &p.stdout, &p.stderr)
}

func (p *process) send(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p.stdin, text); err != nil {
		p.t.Fatalf("writing %q: %v: %v", text, err, p)
	}
}

// await waits for output, after that which was last awaited, and returns the submatches.
func (p *process) await(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(p.t, func() error {
		p.t.Helper()
		ended := p.ended()
		rest := p.stdout.String()[p.awaited:]
		if match = re.FindStringSubmatch(rest); match != nil {
			p.awaited += re.FindStringIndex(rest)[1]
			return nil
		}
		err := fmt.Errorf("no %#q from %v", pattern, p)
		if ended {
			p.t.Fatalf("%v: %v", p.cmd.ProcessState, err)
		}
		return err
	})
	return match
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait waits for the end, and returns the status as a shell has it.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("still running, or its output still open, after %v: %v", patience, p)
	}
	return shellStatus(p.cmd.ProcessState.Sys().(syscall.WaitStatus))
}

// finish ends the input, checks the exit status, and returns the standard output.
func (p *process) finish(want int) string {
	p.t.Helper()
	if p.stdin != nil {
		p.stdin.Close()
	}
	p.exits(want)
	return p.stdout.String()
}

// exits checks the status of a process that ends by itself.
func (p *process) exits(want int) {
	p.t.Helper()
	if got := p.wait(); got != want {
		p.t.Fatalf("exit status %d, want %d: %v", got, want, p)
	}
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// statusOf returns the status of a command that has been run, or -1 if it could not be.
func statusOf(err error) int {
	if e, ok := errors.AsType[*exec.ExitError](err); ok {
		return shellStatus(e.Sys().(syscall.WaitStatus))
	} else if err != nil {
		return -1
	}
	return 0
}
