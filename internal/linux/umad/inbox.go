//go:build linux

package umad

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/fifo"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/linux/proc"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
)

// maxHeld bounds what a program that never reads can cost: 65,536 MADs. One message may take it beyond.
const maxHeld = 32 << 20

// cost is the memory that keeping a MAD takes, roughly.
func cost(m []byte) int { return max(len(m), mad.Size) + mad.Size }

// message is a MAD that has come, or the header of one that has timed out.
type message struct {
	hdr abi.MADHdr
	mad []byte
}

// inbox holds what a program has yet to read. Reading needs no lock of the fabric's.
type inbox struct {
	// pipe is what the program polls. It has a byte in it while there are messages.
	pipe int
	// ready is the same to a read that waits.
	ready chan struct{}
	// reading is held while a message is copied out, which may take long.
	reading sync.Mutex

	mu       sync.Mutex
	messages fifo.Queue[message]
	bytes    int
	gone     bool
}

func newInbox() (*inbox, error) {
	pipe, err := newPipe()
	return &inbox{pipe: pipe, ready: make(chan struct{}, 1)}, err
}

// newPipe returns one descriptor for both ends of a pipe, which is then always writable, and never hangs up.
func newPipe() (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer unix.Close(ends[0])
	defer unix.Close(ends[1])
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, 2*os.Getpagesize()) // All of a user's pipes share a quota.
	return unix.Open(proc.Self().FDPath(ends[0]), unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// FD returns the file that stands for the device in the program.
func (in *inbox) FD() int { return in.pipe }

// Ready yields a value when there may be something to read.
func (in *inbox) Ready() <-chan struct{} { return in.ready }

func (in *inbox) unread() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bytes
}

func (in *inbox) push(m message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages.Push(m)
	if in.bytes += cost(m.mad); in.messages.Len() == 1 {
		_, _ = unix.Write(in.pipe, []byte{0}) // If the program has filled the pipe, it is readable anyway.
		in.wake()
	}
}

func (in *inbox) wake() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// take offers the oldest message, and removes it unless deliver fails.
func (in *inbox) take(deliver func(message) error) error {
	in.reading.Lock()
	defer in.reading.Unlock()
	m, err := in.oldest()
	if err == nil {
		err = deliver(m)
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if in.gone {
		return err
	}
	if err == nil {
		*in.messages.Pop() = message{}
		in.bytes -= cost(m.mad)
	}
	if in.messages.Len() > 0 {
		in.wake()
	} else {
		var tokens [64]byte
		_, _ = unix.Read(in.pipe, tokens[:])
	}
	return err
}

func (in *inbox) oldest() (message, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.gone:
		return message{}, unix.EBADF
	case in.messages.Len() == 0:
		return message{}, unix.EAGAIN
	}
	return *in.messages.At(0), nil
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	unix.Close(in.pipe)
	in.gone, in.messages = true, fifo.Queue[message]{}
}
