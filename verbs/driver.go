package verbs

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ibfab/ibfab/internal/fabric"
)

// Handle is an adapter, as package ibfab hands it to a [Driver]. It is opaque,
// and programs have no use for it.
type Handle fabric.Handle

// Driver holds the open devices of one fabric on behalf of package ibfab.
// Programs call [github.com/ibfab/ibfab.Fabric.Open] instead.
type Driver struct {
	closed atomic.Bool
	psn    PSN // where the latest [Connect] began; the fabric's lock guards it

	mu      sync.Mutex // taken before the fabric's lock, never under it
	devices map[*Device]struct{}
}

// Open opens the adapter behind h.
func (dr *Driver) Open(h *Handle) (*Device, error) {
	if dr == nil || h == nil || *h == (Handle{}) {
		return nil, failed("Open", invalid("devices come from a fabric; start one with ibfab.Start"))
	}
	dr.mu.Lock()
	defer dr.mu.Unlock()
	if dr.closed.Load() {
		return nil, failed("Open", refuse(ErrClosed, "the fabric is closed"))
	}
	d := &Device{driver: dr, handle: (*fabric.Handle)(h), eventBell: newBell()}
	d.object = object{self: &d.object, device: d, kind: kindDevice}
	if err := d.handle.Do(d.attach); err != nil {
		return nil, failed("Open", err)
	}
	if dr.devices == nil {
		dr.devices = make(map[*Device]struct{})
	}
	dr.devices[d] = struct{}{}
	return d, nil
}

// Close closes every device, and lets no other be opened.
func (dr *Driver) Close() error {
	if dr == nil {
		return failed("Close", invalid("the driver is nil"))
	}
	dr.mu.Lock()
	defer dr.mu.Unlock()
	if dr.closed.Swap(true) {
		return failed("Close", refuse(ErrClosed, "the fabric is closed"))
	}
	var err error
	for d := range dr.devices {
		err = errors.Join(err, d.handle.Do(func(fabric.Device) error { return d.closeAll() }))
	}
	dr.devices = nil
	return failed("Close", err)
}

func (dr *Driver) forget(d *Device) {
	dr.mu.Lock()
	defer dr.mu.Unlock()
	delete(dr.devices, d)
}
