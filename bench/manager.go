//go:build linux

package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/linux/proc"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/topology"
)

// managerFigures compare the built-in subnet manager and its agents with OpenSM and ibsim together.
func managerFigures() []figure {
	var figures []figure
	for _, hosts := range []int{2048, 8192} {
		spec, name := fmt.Sprint("fattree:hosts=", hosts), fmt.Sprintf("manager %d hosts: ", hosts)
		ours, peer := &outage{spec: spec, run: builtIn}, &outage{spec: spec, run: overIbsim}
		figures = append(figures,
			figure{name + "bring-up by MADs, CPU", "s", ours.bringUp, peer.bringUp, "≤ 0.1 × OpenSM and ibsim", atMost(0.1)},
			figure{name + "repair, CPU", "s", ours.repair, peer.repair, "≤ 0.1 × OpenSM and ibsim", atMost(0.1)})
		if hosts == 2048 {
			figures = append(figures, figure{name + "repair, wall clock", "ms", ours.repairWall, nil, "≤ 50", atMost(50)})
		}
	}
	return figures
}

// lostLink is an uplink of a leaf that the manager is not on.
const lostLink = "leaf1:40"

// outage is a subnet that is brought up and then loses a link.
type outage struct {
	spec    string
	run     func(desc *topology.Fabric, lost topology.Port) (costs, error)
	repairs []time.Duration // of the runs that have timed bring-up, since one can last a minute
}

type costs struct{ bringUp, repair, repairWall time.Duration }

func (o *outage) measure() (costs, error) {
	desc, err := topology.Load(o.spec)
	if err != nil {
		return costs{}, err
	}
	lost, err := desc.Find(lostLink)
	if err != nil {
		return costs{}, err
	}
	return o.run(desc, lost)
}

func (o *outage) bringUp() (float64, error) {
	c, err := o.measure()
	o.repairs = append(o.repairs, c.repair)
	return c.bringUp.Seconds(), err
}

func (o *outage) repair() (seconds float64, err error) {
	if len(o.repairs) == 0 {
		_, err = o.bringUp()
	}
	seconds, o.repairs = o.repairs[0].Seconds(), o.repairs[1:]
	return seconds, err
}

func (o *outage) repairWall() (float64, error) {
	c, err := o.measure()
	return 1000 * c.repairWall.Seconds(), err
}

// builtIn counts all of this process: building the fabric, routing, every packet and the collector.
func builtIn(desc *topology.Fabric, lost topology.Port) (c costs, err error) {
	spent := func() time.Duration {
		var usage unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It cannot fail.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := spent()
	f, err := fabric.New(desc, fabric.Options{Clock: event.NewLiveClock(), Management: &fabric.Management{BringUp: fabric.ByMADs}})
	if c.bringUp = spent() - before; err != nil {
		return c, err
	}

	before, began := spent(), time.Now()
	f.Agents.SetCable(lost, agent.Cable{Unplugged: true})
	f.Net.Clock.RunWhile(f.Settling())
	if c.repair, c.repairWall = spent()-before, time.Since(began); f.Sweeping() || f.Managers[0].Current() == f.Routes {
		err = errors.New("the built-in manager did not repair the subnet")
	}
	return c, err
}

// overIbsim counts both programs, from when ibsim has read its fabric.
func overIbsim(desc *topology.Fabric, lost topology.Port) (c costs, err error) {
	_, err = withSimulator(desc.Name, func(s *simulator) (float64, error) {
		// untilUp returns the CPU time from an act until OpenSM has logged for the nth time that the subnet is up.
		untilUp := func(n int, act func() error) (time.Duration, error) {
			before, err := s.cpu()
			if err := errors.Join(err, act()); err != nil {
				return 0, err
			}
			for deadline := time.Now().Add(10 * time.Minute); strings.Count(s.log(), "-> SUBNET UP") < n; time.Sleep(20 * time.Millisecond) {
				if time.Now().After(deadline) {
					return 0, errors.New("OpenSM did not bring the subnet up")
				}
			}
			after, err := s.cpu()
			return after - before, err
		}
		// It flushes its log at once, and sweeps only on a trap.
		if c.bringUp, err = untilUp(1, func() error { return s.start(s.openSM("-d", "2", "-s", "0")) }); err != nil {
			return 0, err
		}
		c.repair, err = untilUp(2, func() error {
			_, err := fmt.Fprintf(s.console, "Unlink \"S-%016x\"[%d]\n", uint64(desc.Nodes[lost.Node].GUID), lost.Num)
			return err
		})
		if err == nil && !strings.Contains(s.log(), "num:128") {
			err = errors.New("OpenSM swept without a trap about the link")
		}
		return 0, err
	})
	return c, err
}

func (s *simulator) cpu() (time.Duration, error) {
	var family []proc.PID
	for _, cmd := range s.started {
		family = append(family, proc.PID(cmd.Process.Pid))
	}
	return cpuTime(family)
}
