//go:build linux

package proc

import (
	"bufio"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
)

// CheckMapped returns EFAULT unless all of a range is mapped, and writable if that is asked.
func (pid PID) CheckMapped(addr adapter.Addr, length uint64, writable bool) error {
	maps, err := os.Open(pid.Path("maps"))
	if err != nil {
		return err
	}
	defer maps.Close()
	next, end := uint64(addr), uint64(addr)+length
	// Each ring is a mapping, so reading the list takes milliseconds in a program with thousands of QPs.
	if err := queryMaps(maps, next, end, writable); err == nil || errors.Is(err, unix.EFAULT) {
		return err
	}
	return scanMaps(maps, next, end, writable)
}

// The PROCMAP_QUERY ioctl of linux/fs.h, since Linux 6.11.
const (
	procmapQuery    = 0xc0686611
	procmapReadable = 1
	procmapWritable = 2
)

// mapQuery is struct procmap_query.
type mapQuery struct {
	size, flags, addr, _, end uint64
	_                         [8]uint64
}

func queryMaps(maps *os.File, next, end uint64, writable bool) error {
	for next < end {
		q := mapQuery{size: uint64(unsafe.Sizeof(mapQuery{})), flags: procmapReadable, addr: next}
		if writable {
			q.flags |= procmapWritable
		}
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, maps.Fd(), procmapQuery, uintptr(unsafe.Pointer(&q))); errno {
		case 0:
			next = q.end
		case unix.ENOENT:
			return unix.EFAULT
		default:
			return errno
		}
	}
	return nil
}

func scanMaps(maps *os.File, next, end uint64, writable bool) error {
	for lines := bufio.NewScanner(maps); next < end && lines.Scan(); {
		span, perms, _ := strings.Cut(lines.Text(), " ") // 7f00-7f10 rw-p ...
		first, last, _ := strings.Cut(span, "-")
		from, _ := strconv.ParseUint(first, 16, 64)
		to, _ := strconv.ParseUint(last, 16, 64)
		if to <= next {
			continue
		}
		if from > next || !strings.HasPrefix(perms, "r") || writable && !strings.HasPrefix(perms, "rw") {
			break
		}
		next = to
	}
	if next < end {
		return unix.EFAULT
	}
	return nil
}
