//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// pid is any process, as /proc shows it.
type pid int

func parsePID(text string) pid {
	n, _ := strconv.Atoi(text)
	return pid(n)
}

func allProcesses() (all []pid) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if p := parsePID(e.Name()); p > 0 {
			all = append(all, p)
		}
	}
	return all
}

func (p pid) path(entry string) string { return fmt.Sprintf("/proc/%d/%s", int(p), entry) }

// read returns one of the process's files, or nothing if it has gone.
func (p pid) read(entry string) string {
	data, _ := os.ReadFile(p.path(entry))
	return string(data)
}

func (p pid) String() string {
	return fmt.Sprintf("process %d (%s)", int(p), strings.TrimSpace(strings.ReplaceAll(p.read("cmdline"), "\x00", " ")))
}

func (p pid) status(field string) string {
	_, rest, _ := strings.Cut(p.read("status"), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (p pid) parent() pid { return parsePID(p.status("PPid")) }

func (p pid) descendants() (family []pid) {
	for _, other := range allProcesses() {
		if other.parent() == p {
			family = append(append(family, other), other.descendants()...)
		}
	}
	return family
}

// files returns what the process's descriptors lead to.
func (p pid) files() (files []string) {
	links, _ := filepath.Glob(p.path("fd/*"))
	for _, link := range links {
		if file, err := os.Readlink(link); err == nil {
			files = append(files, file)
		}
	}
	return files
}

func (p pid) signal(sig unix.Signal) {
	if p > 1 { // A failed look-up must not turn into a signal to a group or to init.
		_ = unix.Kill(int(p), sig)
	}
}

// signalGroup signals the process group that p leads.
func (p pid) signalGroup(sig unix.Signal) {
	if p > 1 {
		_ = unix.Kill(-int(p), sig)
	}
}

// awaitState waits until the process's state is one of some letters, as in ps. One that has gone counts as Z.
func (p pid) awaitState(t *testing.T, letters string) {
	t.Helper()
	eventually(t, func() error {
		if state := (p.status("State") + "Z")[:1]; !strings.Contains(letters, state) {
			return fmt.Errorf("%v is in state %s, want one of %s", p, state, letters)
		}
		return nil
	})
}

const (
	ended   = "ZX"
	stopped = "T"
	going   = "RSD"
)
