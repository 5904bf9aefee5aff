//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// duringRun calls measure with every process of an `ibfab run` whose program is waiting.
func duringRun(measure func([]proc.PID) (float64, error)) (float64, error) {
	cmd := exec.Command(*ibfab, "run", "--", "sh", "-c", "echo ready; read line; exit 0")
	input, noInput := cmd.StdinPipe()
	output, noOutput := cmd.StdoutPipe()
	if err := errors.Join(noInput, noOutput, cmd.Start()); err != nil {
		return 0, err
	}
	value := 0.0
	_, err := bufio.NewReader(output).ReadString('\n')
	if err == nil {
		family, children := []proc.PID{proc.PID(cmd.Process.Pid)}, proc.Children()
		for i := 0; i < len(family); i++ {
			family = append(family, children[family[i]]...)
		}
		value, err = measure(family)
	}
	input.Close()
	return value, errors.Join(err, cmd.Wait())
}

// residentMemory counts pages that the processes share once for each, so it errs on the high side.
func residentMemory() (float64, error) {
	return duringRun(func(family []proc.PID) (mib float64, _ error) {
		for _, pid := range family {
			var kib float64
			field, _ := pid.Status("VmHWM")
			if _, err := fmt.Sscan(field, &kib); err != nil {
				return 0, err
			}
			mib += kib / 1024
		}
		return mib, nil
	})
}

func idleCPU() (float64, error) {
	return duringRun(func(family []proc.PID) (float64, error) {
		time.Sleep(500 * time.Millisecond) // for the start to die down
		before, err := cpuTime(family)
		time.Sleep(time.Second)
		after, again := cpuTime(family)
		return (after - before).Seconds() * 1e3, errors.Join(err, again)
	})
}

// cpuTime adds up the scheduler's account of every thread, which is in nanoseconds.
func cpuTime(family []proc.PID) (total time.Duration, _ error) {
	for _, pid := range family {
		threads, _ := filepath.Glob(pid.Path("task/*/schedstat"))
		if len(threads) == 0 {
			return 0, errors.New("this kernel does not account for threads' time")
		}
		for _, file := range threads {
			var ns time.Duration
			text, _ := os.ReadFile(file)
			if _, err := fmt.Sscan(string(text), &ns); err != nil {
				return 0, err
			}
			total += ns
		}
	}
	return total, nil
}
