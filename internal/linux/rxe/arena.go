//go:build linux

// Package rxe is the queues of rdma-core's rxe provider: rings in memory that
// is shared with a program. They implement the adapter's queue interfaces.
//
// The program can write anything to a ring at any time. So each ring keeps its
// own copy of the index that it owns, masks the one that it does not, and
// copies a slot before it looks at it.
package rxe

import (
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 16 << 20
	// maxChunks keeps this process far from vm.max_map_count, at which Go's heap could not grow.
	maxChunks = 16384
)

var chunks atomic.Int32

// Arena is the memory behind one open device: a memfd, which the program maps
// as if it were the device. Pages exist only once they are touched.
type Arena struct {
	fd      int
	size    int64
	current *chunk
}

// chunk is one mapping of the arena, from which rings are cut in turn.
type chunk struct {
	memory      []byte
	offset      int64
	used, rings int
}

// NewArena makes an empty arena.
func NewArena() (*Arena, error) {
	fd, err := unix.MemfdCreate("ibfab-uverbs", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	// A program that shrank the file would kill this process with SIGBUS.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &Arena{fd: fd}, nil
}

// FD returns the memfd.
func (a *Arena) FD() int { return a.fd }

// Close frees an arena whose rings have all been freed.
func (a *Arena) Close() {
	a.retire()
	unix.Close(a.fd)
}

// block is a ring's part of a chunk.
type block struct {
	arena  *Arena
	chunk  *chunk
	memory []byte
	offset int64 // in the arena
}

func (a *Arena) allocate(size int) (block, error) {
	size += -size & (os.Getpagesize() - 1)
	if c := a.current; c == nil || c.used+size > len(c.memory) {
		if err := a.grow(max(size, chunkSize)); err != nil {
			return block{}, unix.ENOMEM
		}
	}
	c := a.current
	b := block{a, c, c.memory[c.used:][:size], c.offset + int64(c.used)}
	c.used += size
	c.rings++
	return b, nil
}

func (a *Arena) grow(size int) error {
	if chunks.Load() >= maxChunks {
		return unix.ENOMEM
	}
	if err := unix.Ftruncate(a.fd, a.size+int64(size)); err != nil {
		return err
	}
	memory, err := unix.Mmap(a.fd, a.size, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	chunks.Add(1)
	a.retire()
	a.current = &chunk{memory: memory, offset: a.size}
	a.size += int64(size)
	return nil
}

// retire stops cutting rings from the current chunk.
func (a *Arena) retire() {
	if c := a.current; c != nil {
		a.current = nil
		c.unmapIfEmpty()
	}
}

func (c *chunk) unmapIfEmpty() {
	if c.rings == 0 {
		_ = unix.Munmap(c.memory)
		chunks.Add(-1)
	}
}

// Free gives the ring's memory back to the system.
func (b block) Free() {
	_ = unix.Fallocate(b.arena.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, b.offset, int64(len(b.memory)))
	if b.chunk.rings--; b.chunk != b.arena.current {
		b.chunk.unmapIfEmpty()
	}
}
