package verbs

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/wire"
)

// MWType says how a memory window is revoked, and which QPs it serves.
type MWType uint8

// The types of window.
const (
	// MWType1 serves every QP of its PD. The next bind revokes it, and one of length 0 leaves it unbound.
	MWType1 MWType = 1
	// MWType2 serves the QP that bound it, until [OpLocalInvalidate] or a peer's [OpSendInvalidate].
	MWType2 MWType = 2
)

// MW is a memory window: remote access to part of a region, which a work
// request grants. Both types are bound by posting an [OpBindMW].
type MW struct {
	object
	mw *adapter.MW
}

// AllocMW makes a window that is not bound.
func (pd *PD) AllocMW(typ MWType) (*MW, error) {
	return get(pd, "AllocMW", func() (*MW, error) {
		inner, err := pd.pd.AllocMW(adapter.WindowType(typ))
		if err != nil {
			return nil, err
		}
		mw := &MW{mw: inner}
		pd.device.adopt(&mw.object, kindMW, inner.Destroy)
		return mw, nil
	})
}

// RKey returns the window's present key, which changes when a bind is carried out.
func (mw *MW) RKey() (RKey, error) {
	return get(mw, "RKey", func() (RKey, error) { return RKey(mw.mw.RKey()), nil })
}

// Close frees the window, bound or not.
func (mw *MW) Close() error { return closeObject(mw) }

// Binding is the subject of an [OpBindMW].
type Binding struct {
	MW *MW
	// RKey becomes the window's key. It may differ from the present one only in its tag; see [RKey.Next].
	RKey RKey

	// MR has [MWBind] access. It may be nil to unbind a type 1 window.
	MR     *MR
	Addr   Addr
	Length int
	Access Access // the remote rights to grant, and for type 2 perhaps ZeroBased
}

func (b *Binding) check(d *Device) error {
	switch {
	case b.MW == nil:
		return invalid("the binding has no MW")
	case b.Length < 0:
		return invalid("a window cannot have %d bytes", b.Length)
	case b.MR == nil && b.Length > 0:
		return invalid("the binding has no MR")
	case b.MR != nil:
		if err := d.checkOwn(&b.MR.object, kindMR); err != nil {
			return err
		}
	}
	if err := d.checkOwn(&b.MW.object, kindMW); err != nil {
		return err
	}
	return b.Access.check()
}

func (b *Binding) internal() adapter.Binding {
	return adapter.Binding{
		Window: b.MW.mw.RKey(), Region: wire.Key(b.MR.LKey()),
		Addr: wire.VA(b.Addr), Length: uint64(b.Length), Access: adapter.Access(b.Access),
	}
}
