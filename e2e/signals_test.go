//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// throughRunAndExec runs a test with each of the ways to start a program: they
// differ in whether it can share ibfab's session and process group.
func throughRunAndExec(t *testing.T, test func(t *testing.T, s *sandbox, ibfab string)) {
	t.Run("run", func(t *testing.T) { test(t, newSandbox(t), "ibfab run -- ") })
	t.Run("exec", func(t *testing.T) {
		s := newSandbox(t)
		s.up()
		test(t, s, "ibfab exec host0 -- ")
	})
}

// startLine starts a shell command in place of its shell.
func (s *sandbox) startLine(line string) *process {
	s.t.Helper()
	return s.start("sh", "-c", "exec "+line)
}

// checkSignals sends signals at once, and checks that testdata/c/signals.c gets
// each one once. A second copy would arrive before a signal that is relayed later.
func checkSignals(p *process, send func(unix.Signal), signals ...unix.Signal) {
	p.t.Helper()
	from := p.awaited
	for _, sig := range signals {
		send(sig)
	}
	for range signals {
		p.await(`signal \d+\n`)
	}
	for range 2 { // The first could overtake one that ibfab had not yet picked up.
		p.pid.signal(unix.SIGALRM)
		p.await(fmt.Sprintf("signal %d\n", unix.SIGALRM))
	}
	got := p.stdout.String()[from:]
	for _, sig := range signals {
		if n := strings.Count(got, fmt.Sprintf("signal %d\n", sig)); n != 1 {
			p.t.Fatalf("%s arrived %d times:\n%s", unix.SignalName(sig), n, got)
		}
	}
}

func TestSignalsArriveOnce(t *testing.T) {
	program := compile(t, "signals")
	signals := []unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2}
	throughRunAndExec(t, func(_ *testing.T, s *sandbox, ibfab string) {
		p := s.startLine(ibfab + program)
		p.await(`ready`)
		for _, send := range []func(unix.Signal){p.pid.signalGroup, p.pid.signal, p.pid.signalGroup} {
			for _, sig := range signals {
				checkSignals(p, send, sig)
			}
			checkSignals(p, send, unix.SIGTERM, unix.SIGHUP) // as systemd stops a service
		}
		p.finish(0)
	})
}

// In ibfab's group, the program can have a signal again before ibfab has noticed the first.
func TestRepeatedSignalArrivesOnceEach(t *testing.T) {
	p := newSandbox(t).start("ibfab", "run", "--", compile(t, "signals"))
	p.await(`ready`)
	const times = 50
	for range times {
		p.pid.signalGroup(unix.SIGINT)
		p.await(`signal 2\n`)
	}
	checkSignals(p, p.pid.signal)
	if got := len(matches(p.finish(0), `^signal 2$`)); got != times {
		t.Errorf("%d signals arrived, want %d", got, times)
	}
}

func TestSignalEndsProgram(t *testing.T) {
	throughRunAndExec(t, func(t *testing.T, s *sandbox, ibfab string) {
		for _, sig := range []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP} {
			p := s.startLine(ibfab + "cat")
			p.send("ready\n")
			p.await(`ready`)
			p.pid.signal(sig)
			p.exits(128 + int(sig))
			// A shell goes on with its script unless Ctrl-C has really killed the command.
			if sig == unix.SIGINT && !p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
				t.Errorf("ibfab exited, where it should have died of SIGINT")
			}
		}
	})
}

// However far ibfab has come with starting, a signal ends all of it.
func TestSignalWhileStarting(t *testing.T) {
	throughRunAndExec(t, func(_ *testing.T, s *sandbox, ibfab string) {
		for i := range 40 {
			p := s.start(strings.Fields(ibfab + "cat")...)
			time.Sleep(time.Duration(i) * time.Millisecond / 2)
			sig := []unix.Signal{unix.SIGTERM, unix.SIGINT}[i%2]
			p.pid.signalGroup(sig)
			p.exits(128 + int(sig))
		}
		if strings.Contains(ibfab, "run") {
			s.run("ibfab", "run", "--", "true") // clears away a directory that had no fabric yet
			s.awaitClean()
		}
	})
}

func TestNohup(t *testing.T) {
	throughRunAndExec(t, func(_ *testing.T, s *sandbox, ibfab string) {
		p := s.startLine("nohup " + ibfab + "cat")
		p.send("before\n")
		p.await(`before`)
		p.pid.signalGroup(unix.SIGHUP)
		p.send("after\n")
		p.await(`after`)
		p.finish(0)
	})
}

// The other end of a pipe notices when the program closes it, and not only when ibfab ends.
func TestProgramClosesItsPipes(t *testing.T) {
	throughRunAndExec(t, func(t *testing.T, s *sandbox, ibfab string) {
		r, w, err := os.Pipe()
		must(t, err)
		defer r.Close()
		cmd := s.command(append(strings.Fields(ibfab), "sh", "-c", "echo one; echo two >&3; exec >&- 3>&-; read end; exit 0")...)
		cmd.Stdout, cmd.ExtraFiles = w, []*os.File{w}
		p := start(t, cmd)
		w.Close()

		must(t, r.SetReadDeadline(time.Now().Add(patience)))
		if got, err := io.ReadAll(r); err != nil || string(got) != "one\ntwo\n" {
			t.Errorf("read %q, %v; want two lines and the end", got, err)
		}
		p.finish(0)
	})
}

// What a program inherits need not be text.
func TestBytesInArgumentsAndEnvironment(t *testing.T) {
	throughRunAndExec(t, func(t *testing.T, s *sandbox, ibfab string) {
		const odd = "\xff\xfe a=b\n\x01"
		s.env = append(s.env, "ODD="+odd)
		got := s.run(append(strings.Fields(ibfab), "sh", "-c", `printf '%s|' "$ODD" "$@"`, "sh", odd, "", "--name")...)
		if want := odd + "|" + odd + "||--name|"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
