package verbs

import "github.com/ibfab/ibfab/internal/adapter"

// PD is a protection domain. A QP reaches only the memory and the address
// handles of its own PD.
type PD struct {
	object
	pd *adapter.PD
}

// AllocPD makes a protection domain.
func (d *Device) AllocPD() (*PD, error) {
	return get(d, "AllocPD", func() (*PD, error) { return d.allocPD() })
}

func (d *Device) allocPD() (*PD, error) {
	inner, err := d.adapter.AllocPD()
	if err != nil {
		return nil, err
	}
	pd := &PD{pd: inner}
	d.adopt(&pd.object, kindPD, inner.Destroy)
	return pd, nil
}

// Close frees the PD. It fails with [ErrBusy] while an object made from it is open.
func (pd *PD) Close() error { return closeObject(pd) }
