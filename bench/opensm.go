//go:build linux

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// simulator is ibsim with a fabric, in a directory of its own.
type simulator struct {
	dir     string
	console io.Writer
	started []*exec.Cmd
}

// withSimulator calls measure once ibsim is ready, and then ends all that was started.
func withSimulator(spec string, measure func(*simulator) (float64, error)) (float64, error) {
	dir, err := os.MkdirTemp("", "ibfab-bench-")
	if err != nil {
		return 0, err
	}
	s := &simulator{dir: dir}
	defer s.stop()
	dump, err := exec.Command(*ibfab, "topo", spec, "--to", "ibnetdiscover").Output()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "fabric"), dump, 0o600)); err != nil {
		return 0, err
	}

	sim := s.command("stdbuf", "-oL", *ibsim, "-s", "-N", "16384", "-S", "1024", "-P", "131072", "fabric")
	out, noOut := sim.StdoutPipe()
	s.console, err = sim.StdinPipe()
	if err := errors.Join(noOut, err, s.start(sim)); err != nil {
		return 0, err
	}
	for lines := bufio.NewScanner(out); !strings.Contains(lines.Text(), "simulator ready"); {
		if !lines.Scan() {
			return 0, errors.New("ibsim did not start")
		}
	}
	return measure(s)
}

func (s *simulator) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "IBSIM_SOCKNAME="+filepath.Base(s.dir), "OSM_TMP_DIR="+s.dir, "OSM_CACHE_DIR="+s.dir)
	return cmd
}

// openSM returns the command that runs it with the engine ftree, and no settings but the flags.
func (s *simulator) openSM(flags ...string) *exec.Cmd {
	return s.command(*ibsim+"-run", append([]string{*opensm, "-F", os.DevNull, "-R", "ftree", "-f", "log"}, flags...)...)
}

func (s *simulator) log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // What it should hold is looked for.
	return string(log)
}

func (s *simulator) start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if err == nil {
		s.started = append(s.started, cmd)
	}
	return err
}

func (s *simulator) stop() {
	for _, cmd := range s.started {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	_ = os.RemoveAll(s.dir)
}
