//go:build linux

package uverbs

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/linux/proc"
)

const (
	// pipeBuf is the most that a write to a pipe puts in whole or not at all.
	pipeBuf = 4096
	// maxBacklog bounds what a program that never reads its events can cost.
	maxBacklog = 16 << 20
)

// channel carries events to a program: a pipe, of which this is the writing end.
type channel struct {
	fd      int    // -1 once closed
	backlog []byte // what the pipe had no room for
	sweeper *sweeper
}

// newChannel makes a channel, and returns the caller's descriptor for it too.
func (c *Context) newChannel(from Caller) (*channel, int, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, 0, err
	}
	defer unix.Close(pipe[0])
	fd, err := from.Install(pipe[0], true)
	if err == nil {
		err = unix.SetNonblock(pipe[1], true)
	}
	if err != nil {
		unix.Close(pipe[1])
		return nil, 0, err
	}
	return &channel{fd: pipe[1], sweeper: &c.sweeper}, fd, nil
}

func (c *Context) createCompChannel(from Caller, _ *abi.Bare) (uint32, error) {
	if len(c.channels) >= c.pruneAt || proc.ShortOfFDs() {
		c.pruneChannels()
	}
	// Each channel takes a descriptor here too, and a program that leaks them must leave some for the others.
	if proc.ShortOfFDs() {
		return 0, unix.ENFILE
	}
	ch, fd, err := c.newChannel(from)
	if err != nil {
		return 0, err
	}
	inode, err := proc.InodeOf(ch.fd)
	c.channels[inode] = ch
	return uint32(fd), err
}

// pruneChannels drops those that the program has destroyed: it does so by closing them, which nobody is told of.
func (c *Context) pruneChannels() {
	for inode, ch := range c.channels {
		if ch.abandoned() {
			ch.close()
			delete(c.channels, inode)
		}
	}
	c.pruneAt = len(c.channels) + len(c.channels)/4 // Looking costs a system call a channel.
}

func (ch *channel) abandoned() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(ch.fd)}}, 0)
	return n > 0
}

func (ch *channel) close() {
	unix.Close(ch.fd)
	ch.fd, ch.backlog = -1, nil
}

// send queues whole events, and reports whether it did.
func (ch *channel) send(events []byte) bool {
	if ch.fd < 0 || len(ch.backlog) >= maxBacklog {
		return false
	}
	waiting := len(ch.backlog) > 0
	ch.backlog = append(ch.backlog, events...)
	if !waiting {
		ch.sweep()
		if len(ch.backlog) > 0 {
			ch.sweeper.watch(ch, true)
		}
	}
	return true
}

// sweep moves as much of the backlog into the pipe as fits.
func (ch *channel) sweep() (found, again bool) {
	sent := 0
	for sent < len(ch.backlog) {
		n, err := unix.Write(ch.fd, ch.backlog[sent:min(len(ch.backlog), sent+pipeBuf)])
		if err != nil {
			break
		}
		sent += n
	}
	ch.backlog = slices.Delete(ch.backlog, 0, sent)
	return sent > 0, len(ch.backlog) > 0
}

// withdraw takes back the unread events of one object, and returns their
// number. Each event has the given size, and begins with its object's handle.
func (ch *channel) withdraw(of abi.UserHandle, size int) (n uint32) {
	var unread []byte
	if pending, _ := unix.IoctlGetInt(ch.fd, unix.TIOCINQ); pending > 0 {
		// A reading end that was kept open would hide the program's close.
		if fd, err := unix.Open(proc.Self().FDPath(ch.fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			defer unix.Close(fd)
			unread = make([]byte, pending)
			got, _ := unix.Read(fd, unread)
			unread = unread[:max(0, got)]
		}
	}
	var kept []byte
	for e := range slices.Chunk(append(unread, ch.backlog...), size) {
		if h, _ := abi.Load[abi.UserHandle](e); h == of {
			n++
		} else {
			kept = append(kept, e...)
		}
	}
	ch.backlog = nil
	ch.send(kept)
	return n
}

// source is one object's events on one channel. When the object is destroyed,
// libibverbs waits until the program has acknowledged as many as were reported.
type source struct {
	channel *channel // nil for a CQ without one
	handle  abi.UserHandle
	size    int
	sent    uint32
}

func (c *Context) asyncSource(h abi.UserHandle) source {
	return source{channel: c.async, handle: h, size: abi.SizeOf[abi.AsyncEventDesc]()}
}

// tell sends an event. A completion event is the first half of an asynchronous one.
func (s *source) tell(e adapter.Event) {
	desc := abi.AsyncEventDesc{Element: s.handle, EventType: uint32(e)}
	if s.channel != nil && s.channel.send(abi.Bytes(&desc)[:s.size]) {
		s.sent++
	}
}

// reported ends the source, and returns how many of its events the program has read.
func (s *source) reported() uint32 {
	if s.sent == 0 {
		return 0
	}
	return s.sent - s.channel.withdraw(s.handle, s.size)
}
