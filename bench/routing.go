//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

const (
	largeTree   = "fattree:hosts=8192"
	largestTree = "dgx-h100:hosts=4096" // 32,768 adapters
)

// routeTime is the seconds that the routing engine alone takes on a fabric.
func routeTime(spec string) func() (float64, error) {
	return func() (float64, error) {
		f, err := topology.Load(spec)
		if err != nil {
			return 0, err
		}
		start := time.Now()
		_, err = routing.Route(f, routing.Options{})
		return time.Since(start).Seconds(), err
	}
}

// commandTime is the seconds that an ibfab command takes.
func commandTime(args ...string) func() (float64, error) {
	return func() (float64, error) {
		start := time.Now()
		err := exec.Command(*ibfab, args...).Run()
		return time.Since(start).Seconds(), err
	}
}

// commandMemory is the peak MiB of an ibfab command that is one process.
func commandMemory(args ...string) func() (float64, error) {
	return func() (float64, error) {
		cmd := exec.Command(*ibfab, args...)
		if err := cmd.Run(); err != nil {
			return 0, err
		}
		return peakMemory(cmd), nil
	}
}

// openSMTime is the seconds that OpenSM's ftree engine takes on largeTree over
// ibsim, by its log. Discovery, the engine's survey of the tree, and the sending of the tables are left out.
func openSMTime() (float64, error) {
	dir, err := os.MkdirTemp("", "ibfab-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "IBSIM_SOCKNAME="+filepath.Base(dir), "OSM_TMP_DIR="+dir, "OSM_CACHE_DIR="+dir)
		return cmd
	}
	dump, err := exec.Command(*ibfab, "topo", largeTree, "--to", "ibnetdiscover").Output()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "fabric"), dump, 0o600)); err != nil {
		return 0, err
	}

	sim := command("stdbuf", "-oL", *ibsim, "-s", "-n", "-N", "16384", "-S", "1024", "-P", "131072", "fabric")
	out, err := sim.StdoutPipe()
	if err := errors.Join(err, sim.Start()); err != nil {
		return 0, err
	}
	defer func() { _, _ = sim.Process.Kill(), sim.Wait() }()
	for lines := bufio.NewScanner(out); !strings.Contains(lines.Text(), "simulator ready"); {
		if !lines.Scan() {
			return 0, errors.New("ibsim did not start")
		}
	}
	if err := command(*ibsim+"-run", *opensm, "--once", "-F", os.DevNull, "-R", "ftree", "-D", "0x07", "-f", "log").Run(); err != nil {
		return 0, fmt.Errorf("opensm: %w", err)
	}
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	start, noStart := loggedAt(string(log), "Starting FatTree routing")
	end, noEnd := loggedAt(string(log), "FatTree routing is done")
	return end.Sub(start).Seconds(), errors.Join(err, noStart, noEnd)
}

// loggedAt returns the time of a line such as "Dec 25 05:22:29 686088 [B872D6C0] 0x02 -> message".
func loggedAt(log, message string) (time.Time, error) {
	for line := range strings.Lines(log) {
		if f := strings.Fields(line); strings.Contains(line, message) && len(f) > 4 {
			return time.Parse("Jan 2 15:04:05.000000", strings.Join(f[:3], " ")+"."+f[3])
		}
	}
	return time.Time{}, fmt.Errorf("OpenSM did not log %q", message)
}
