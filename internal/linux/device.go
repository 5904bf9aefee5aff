//go:build linux

package linux

import (
	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
	"github.com/ibfab/ibfab/internal/linux/trap"
	"github.com/ibfab/ibfab/internal/linux/uverbs"
)

// maxOpenDevices bounds the threads that wait for a device to be closed.
const maxOpenDevices = 4096

// openDevice is an open /dev/infiniband/uverbsN.
type openDevice struct {
	*uverbs.Context
	index int // of the adapter in its host
}

func (t *Task) openDevice(c *trap.Call, index int, closeOnExec bool) (int, error) {
	k := t.kernel
	if k.OpenDevices() >= maxOpenDevices {
		return 0, unix.ENFILE
	}
	ctx, err := uverbs.Open(t.host.Devices[index].Open(k.fabric), k.clock)
	if err != nil {
		return 0, err
	}
	inode, err := proc.InodeOf(ctx.FD())
	if err != nil {
		ctx.Close()
		return 0, err
	}
	d := &openDevice{ctx, index}
	k.mu.Lock()
	k.devices[inode] = d
	k.mu.Unlock()

	number, err := d.lend(func(fd int) (int, error) { return t.install(c, fd, 0, closeOnExec) })
	go func() {
		d.awaitLastClose()
		d.Close()
		k.mu.Lock()
		delete(k.devices, inode)
		k.mu.Unlock()
	}()
	return number, err
}

// OpenDevices returns how many times devices are open.
func (k *Kernel) OpenDevices() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.devices)
}

// lend opens the device's file once more, for install to give away. Trapping
// close would be costly, and would miss an exit; instead each such open holds a
// shared lock, which goes with its last descriptor and mapping.
func (d *openDevice) lend(install func(fd int) (int, error)) (int, error) {
	fd, err := unix.Open(proc.Self().FDPath(d.FD()), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if err := unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB); err != nil {
		return 0, err
	}
	return install(fd)
}

func (d *openDevice) awaitLastClose() {
	_ = proc.Retry(func() error { return unix.Flock(d.FD(), unix.LOCK_EX) })
}

func (d *openDevice) target(t *Task) target {
	return target{task: t, real: proc.Self().FDPath(d.FD()), device: d.index}
}

// device returns the device behind a descriptor, or nil if it is some other file.
func (t *Task) device(c *trap.Call, fd int) *openDevice {
	inode, err := c.InodeOf(fd)
	if err != nil {
		return nil
	}
	t.kernel.mu.Lock()
	defer t.kernel.mu.Unlock()
	return t.kernel.devices[inode]
}

func (t *Task) write(c *trap.Call) trap.Answer {
	addr, size := c.Addr(1), int(c.Size(2))
	// Finding a descriptor's file costs as much as the rest of a doorbell, so first try the thread's last.
	recent := &t.recent[int(c.PID)%len(t.recent)]
	if *recent != nil && size == uverbs.DoorbellLen {
		if rung, err := (*recent).Doorbell(c, addr, t.scratch[:]); rung {
			return trap.Return(size, err)
		}
	}

	d := t.device(c, c.Int(0))
	switch {
	case d == nil:
		return t.sendNetlink(c, unix.RemoteIovec{Base: uintptr(addr), Len: size})
	case size < 0 || size > len(t.scratch):
		return trap.Fail(unix.EINVAL)
	}
	*recent = d
	if err := c.Read(addr, t.scratch[:size]); err != nil {
		return trap.Fail(err)
	}
	return trap.Return(size, d.Write(c, t.scratch[:size]))
}

// onDevice answers a call whose first argument is a descriptor, if that is a device's.
func (t *Task) onDevice(c *trap.Call, answer func(*openDevice) trap.Answer) trap.Answer {
	if d := t.device(c, c.Int(0)); d != nil {
		return answer(d)
	}
	return trap.Continue
}

func (t *Task) read(c *trap.Call) trap.Answer {
	return t.onDevice(c, func(*openDevice) trap.Answer { return trap.Fail(unix.EINVAL) })
}

func (t *Task) ioctl(c *trap.Call) trap.Answer {
	return t.onDevice(c, func(d *openDevice) trap.Answer { return trap.Fail(d.Ioctl(c, c.Addr(2))) })
}

func (t *Task) fstat(c *trap.Call) trap.Answer {
	return t.onDevice(c, func(d *openDevice) trap.Answer { return stat(d.target(t), c, 1) })
}

func (t *Task) dup(c *trap.Call) trap.Answer { return t.duplicate(c, 0, false) }

func (t *Task) dupFD(c *trap.Call) trap.Answer {
	return t.duplicate(c, c.Int(2), c.Int(1) == unix.F_DUPFD_CLOEXEC)
}

// duplicate keeps the copy of a device's descriptor among the numbers that are trapped.
func (t *Task) duplicate(c *trap.Call, lowest int, closeOnExec bool) trap.Answer {
	return t.onDevice(c, func(d *openDevice) trap.Answer {
		return trap.Return(d.lend(func(fd int) (int, error) { return t.install(c, fd, lowest, closeOnExec) }))
	})
}

// dup3 refuses a number that is not trapped: commands written there would land in the rings.
func (t *Task) dup3(c *trap.Call) trap.Answer {
	if t.ranges.contain(c.Int(1)) {
		return trap.Continue
	}
	return t.onDevice(c, func(*openDevice) trap.Answer { return trap.Fail(unix.EBADF) })
}
