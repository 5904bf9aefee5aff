//go:build linux

package rundir

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// envInstance marks the programs of one run of one fabric.
const envInstance = "IBFAB_INSTANCE"

func (d Dir) markFile() string { return filepath.Join(d.Name(), "instance") }

// Mark returns the environment variables for the programs of a new fabric.
func (d Dir) Mark(name Name) (env []string, err error) {
	mark := envInstance + "=" + rand.Text()
	env = []string{EnvName + "=" + string(name), EnvBase + "=" + filepath.Dir(d.Name()), mark}
	return env, os.WriteFile(d.markFile(), []byte(mark), 0o600)
}

// OnFabric reports whether this process is a program of some fabric.
func OnFabric() bool { return os.Getenv(envInstance) != "" && proc.Self().Filters() > 0 }

// killStrays ends the programs of a fabric that was killed together with its
// keeper. Nobody answers their trapped calls any more, so they cannot even open a file.
func (d Dir) killStrays() {
	mark, err := os.ReadFile(d.markFile())
	if err != nil || len(mark) <= len(envInstance+"=") {
		return
	}
	mark = append(mark, 0)
	const rounds = 100 // for those that fork meanwhile, and for the killed to go
	for range rounds {
		found := false
		for pid := range proc.All {
			if env, _ := os.ReadFile(pid.Path("environ")); bytes.Contains(env, mark) && pid.Filters() > 0 {
				pid.Signal(unix.SIGKILL)
				found = true
			}
		}
		if !found {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
