//go:build linux

package proc

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
)

func mapPages(t *testing.T, protections ...int) []byte {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, len(protections)*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	for i, protection := range protections {
		if err := unix.Mprotect(memory[i*page:][:page], protection); err != nil {
			t.Fatal(err)
		}
	}
	return memory
}

func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&b[0]))) }

func TestBothWaysOfCheckingMappingsAgree(t *testing.T) {
	start := addressOf(mapPages(t, unix.PROT_READ|unix.PROT_WRITE, unix.PROT_READ, unix.PROT_NONE))
	page := uint64(os.Getpagesize())
	for _, c := range []struct {
		addr, length uint64
		writable     bool
		want         error
	}{
		{start, page, true, nil},
		{start, page + 1, true, unix.EFAULT},
		{start + 1, 2*page - 1, false, nil},
		{start + 1, 2 * page, false, unix.EFAULT},
		{0, 1, false, unix.EFAULT},
	} {
		maps, err := os.Open(Self().Path("maps"))
		if err != nil {
			t.Fatal(err)
		}
		scanned := scanMaps(maps, c.addr, c.addr+c.length, c.writable)
		maps.Close()
		if checked := Self().CheckMapped(adapter.Addr(c.addr), c.length, c.writable); !errors.Is(checked, c.want) || !errors.Is(scanned, c.want) {
			t.Errorf("%+v: checked %v, scanned %v", c, checked, scanned)
		}
	}
}

func TestAThreadIDThatHasGoneToAStrangerIsNotUsed(t *testing.T) {
	stranger := exec.CommandContext(t.Context(), "sleep", "60")
	if err := stranger.Start(); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = stranger.Wait() })
	p, err := Open(Self())
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	p.thread = PID(stranger.Process.Pid)

	memory := mapPages(t, unix.PROT_READ|unix.PROT_WRITE)
	if err := p.Write(adapter.Addr(addressOf(memory)), []byte{1}); err != nil || memory[0] != 1 {
		t.Errorf("the write went astray: %v", err)
	}
}
