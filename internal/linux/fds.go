//go:build linux

package linux

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/trap"
)

// fdRange is descriptor numbers from..to-1.
type fdRange struct{ from, to int }

// fdRanges are where our files go, in order of preference. A filter sees only
// numbers, so these are the descriptors whose calls it traps.
type fdRanges []fdRange

// rangesBelow returns a low range, which select(2) and the usual limit of 1,024
// allow (valgrind keeps 1023), and a high one for programs with many files.
func rangesBelow(maxFiles uint64) fdRanges {
	const lowEnd, lowSize, highEnd, highSize = 1023, 123, 1 << 16, 1024
	low, high := int(min(maxFiles, lowEnd)), int(min(maxFiles, highEnd))
	ranges := fdRanges{{max(low-lowSize, low/2), low}}
	if high >= 2*highSize {
		ranges = append(ranges, fdRange{high - highSize, high})
	}
	return ranges
}

func (r fdRanges) contain(fd int) bool {
	for _, r := range r {
		if r.from <= fd && fd < r.to {
			return true
		}
	}
	return false
}

// install gives the caller a file, at the first free number of ours that is not below lowest.
func (t *Task) install(c *trap.Call, fd, lowest int, closeOnExec bool) (int, error) {
	t.installing.Lock()
	defer t.installing.Unlock()
	free := func(n int) bool {
		var st unix.Stat_t
		return errors.Is(unix.Lstat(c.FDPath(n), &st), unix.ENOENT)
	}
	for i, r := range t.ranges {
		// Once the program's own files have come this far, another of its threads could be given the same number.
		if i < len(t.ranges)-1 && !free(r.from-1) {
			continue
		}
		for n := max(r.from, lowest); n < r.to; n++ {
			if free(n) {
				return installAt(c, fd, n, closeOnExec)
			}
		}
	}
	return 0, unix.EMFILE
}

// installAt gives the caller a file at a number, and raises its soft limit if that is in the way.
func installAt(c *trap.Call, fd, number int, closeOnExec bool) (int, error) {
	var limit unix.Rlimit
	if unix.Prlimit(int(c.PID), unix.RLIMIT_NOFILE, nil, &limit) == nil && limit.Cur <= uint64(number) {
		limit.Cur = uint64(number) + 1
		if unix.Prlimit(int(c.PID), unix.RLIMIT_NOFILE, &limit, nil) != nil {
			return 0, unix.EMFILE
		}
	}
	return c.InstallAt(fd, number, closeOnExec)
}
