//go:build linux

package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Retry repeats a system call for as long as a signal interrupts it, as those of Go's runtime do.
func Retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
