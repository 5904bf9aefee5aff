//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlZ = "\x1a"
	// The terminal echoes what is typed, so that never has a prompt, or any other awaited text, in one piece.
	outerPrompt = `outer\$ `
	innerPrompt = `inner\$ `
	bash        = "bash --norc --noprofile --noediting -i"
)

// shell is an interactive bash on a pseudo-terminal.
type shell struct {
	*process
	master *os.File
	modes  unix.Termios // as they were at first
}

func (s *sandbox) login() *shell {
	need(s.t, "bash")
	master, slave, err := pty.Open()
	must(s.t, err)
	defer slave.Close()
	s.t.Cleanup(func() { master.Close() })
	must(s.t, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 80}))

	cmd := s.command("sh", "-c", "PS1='outer$ ' exec "+bash)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = slave, slave, slave, true
	sh := &shell{process: start(s.t, cmd), master: master}
	sh.stdin = master
	go func() { _, _ = io.Copy(&sh.stdout, master) }()
	sh.await(outerPrompt)
	sh.modes = sh.currentModes()
	return sh
}

func (sh *shell) currentModes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(sh.master.Fd()), unix.TCGETS)
	must(sh.t, err)
	return *modes
}

// checkStatus waits for a prompt, and asks for the status of the command before it.
func (sh *shell) checkStatus(prompt string, want int) {
	sh.t.Helper()
	sh.await(prompt)
	sh.send("echo status=$?.\n")
	if got := sh.await(`status=(\d+)\.`)[1]; got != fmt.Sprint(want) {
		sh.t.Fatalf("status %s, want %d: %v", got, want, sh)
	}
	sh.await(prompt)
}

// startEcho types a command that runs testdata/c/signals.c, and waits until that reads the terminal.
func (sh *shell) startEcho(line string) pid {
	sh.t.Helper()
	sh.send(line + "\n")
	program := parsePID(sh.await(`ready (\d+)\r`)[1])
	sh.checkEcho()
	return program
}

func (sh *shell) checkEcho() {
	sh.t.Helper()
	sh.send("hello\n")
	sh.await(`read hello`)
}

// suspendAndResume takes the foreground job through Ctrl-Z and fg, and then ends it with Ctrl-C.
func (sh *shell) suspendAndResume(prompt string, program pid) {
	sh.t.Helper()
	for range 2 {
		sh.send(ctrlZ)
		sh.await(`Stopped`)
		program.awaitState(sh.t, stopped) // Until then, its read could take the shell's next line.
		sh.checkStatus(prompt, 128+int(unix.SIGTSTP))
		sh.send("fg\n")
		program.awaitState(sh.t, going)
		sh.checkEcho()
	}
	sh.send(ctrlC)
	sh.checkStatus(prompt, 128+int(unix.SIGINT))
	program.awaitState(sh.t, ended)
}

func (sh *shell) logout() {
	sh.t.Helper()
	if modes := sh.currentModes(); modes != sh.modes {
		sh.t.Errorf("the terminal's modes are %+v, and were %+v", modes, sh.modes)
	}
	sh.send("exit 0\n")
	sh.exits(0)
}

// onTerminal runs a test for run and for exec. Echo is a command that repeats its input and leaves signals alone.
func onTerminal(t *testing.T, test func(sh *shell, ibfab, echo string)) {
	echo := compile(t, "signals") + " default"
	throughRunAndExec(t, func(_ *testing.T, s *sandbox, ibfab string) {
		sh := s.login()
		test(sh, ibfab, echo)
		sh.logout()
	})
}

func TestTerminalJobControl(t *testing.T) {
	onTerminal(t, func(sh *shell, ibfab, echo string) { sh.suspendAndResume(outerPrompt, sh.startEcho(ibfab+echo)) })
}

func TestTerminalJobControlInPipeline(t *testing.T) {
	onTerminal(t, func(sh *shell, ibfab, echo string) {
		sh.suspendAndResume(outerPrompt, sh.startEcho(ibfab+echo+" | cat"))
	})
}

func TestTerminalBackground(t *testing.T) {
	onTerminal(t, func(sh *shell, ibfab, _ string) {
		sh.send("mkfifo pipe; " + ibfab + `sh -c 'echo ready $$; read word <pipe; echo got $word; exit 3'` + "\n")
		program := parsePID(sh.await(`ready (\d+)\r`)[1])
		sh.send(ctrlZ)
		sh.await(`Stopped`)
		sh.await(outerPrompt)
		program.awaitState(sh.t, stopped)
		sh.send("bg; echo it >pipe; wait %1\n")
		sh.await(`got it`)
		sh.checkStatus(outerPrompt, 3)
	})
}

func TestTerminalCtrlCArrivesOnce(t *testing.T) {
	program := compile(t, "signals")
	onTerminal(t, func(sh *shell, ibfab, _ string) {
		sh.startEcho(ibfab + program)
		for range 3 {
			sh.send(ctrlC)
			sh.await(`signal 2\r`)
			sh.checkEcho()
		}
		sh.send(ctrlD)
		sh.checkStatus(outerPrompt, 0)
		if got := matches(sh.stdout.String(), `signal \d+`); len(got) != 3 {
			sh.t.Errorf("three times Ctrl-C gave %v", got)
		}
	})
}

func TestTerminalCtrlCEndsScript(t *testing.T) {
	onTerminal(t, func(sh *shell, ibfab, echo string) {
		sh.startEcho("bash -c '" + ibfab + echo + "; exit 3'")
		sh.send(ctrlC)
		sh.checkStatus(outerPrompt, 128+int(unix.SIGINT))
	})
}

func TestTerminalInteractiveShell(t *testing.T) {
	onTerminal(t, func(sh *shell, ibfab, echo string) {
		sh.send(`PS1=inner'$ ' ` + ibfab + bash + "\n")
		sh.await(innerPrompt)
		sh.send("cat /sys/class/infiniband/ibfab0/node_desc; stty size\n")
		sh.await(`host0 ibfab0\r+\n24 80\r`)
		sh.await(innerPrompt)

		sh.suspendAndResume(innerPrompt, sh.startEcho(echo))

		must(sh.t, pty.Setsize(sh.master, &pty.Winsize{Rows: 50, Cols: 132}))
		sh.send(`until [ "$(stty size)" = "50 132" ]; do sleep 0.01; done` + "\n")
		sh.checkStatus(innerPrompt, 0)
		sh.send("exit 7\n")
		sh.checkStatus(outerPrompt, 7)
	})
}

func TestTerminalHangsUp(t *testing.T) {
	echo := compile(t, "signals") + " default"
	throughRunAndExec(t, func(t *testing.T, s *sandbox, ibfab string) {
		sh := s.login()
		program := sh.startEcho(ibfab + echo)
		family := sh.pid.descendants()
		sh.pid.signal(unix.SIGHUP) // which bash passes to its jobs
		sh.wait()
		for _, p := range append(family, program) {
			p.awaitState(t, ended)
		}
	})
}
