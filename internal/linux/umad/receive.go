//go:build linux

package umad

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
)

// replyHopLimit is what the kernel gives the way back to any sender.
const replyHopLimit = 255

// receive keeps a MAD for the program, unless too much is unread already.
func (f *File) receive(c *client, d *mgmt.Datagram) bool {
	if unread := f.unread(); unread >= maxHeld {
		f.port.End.Report(incident.Because(incident.BufferFull, unread, maxHeld))
		return false
	}
	h := abi.MADHdr{MADHdrOld: abi.MADHdrOld{ID: c.id, SL: uint8(d.SL), PathBits: d.PathBits}, PKeyIndex: d.PKeyIndex}
	h.Length = uint32(len(f.header(&h)) + len(d.MAD))
	be.PutUint32(h.QPN[:], uint32(d.QPN))
	be.PutUint16(h.LID[:], uint16(d.LID))
	if g := d.Global; g != nil {
		h.GRHPresent, h.GIDIndex, h.GID = 1, uint8(max(0, f.port.End.GIDIndex(g.SGID))), g.DGID
		h.HopLimit, h.TrafficClass = replyHopLimit, g.TrafficClass
		be.PutUint32(h.FlowLabel[:], g.FlowLabel)
	}
	f.push(message{h, slices.Clone(d.MAD)})
	return true
}

// Read moves the oldest MAD and its header to addr, which has room for size
// bytes, and returns their length. It fails with EAGAIN if there is none.
//
// A message that does not fit stays. If its first segment fits, the program
// gets that with ENOSPC, and the whole length in the header.
func (f *File) Read(to adapter.Memory, addr adapter.Addr, size int) (n int, err error) {
	if size < len(f.header(new(abi.MADHdr))) {
		return 0, unix.EINVAL
	}
	err = f.take(func(m message) error {
		header := f.header(&m.hdr)
		n = len(header) + len(m.mad)
		var short error
		if size < n {
			if size < len(header)+mad.Size {
				return unix.EINVAL
			}
			m.mad, short = m.mad[:mad.Size], unix.ENOSPC
		}
		if err := to.Write(addr, slices.Concat(header, m.mad)); err != nil {
			return err
		}
		return short
	})
	return n, err
}
