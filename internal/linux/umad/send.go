//go:build linux

package umad

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
)

var be = binary.BigEndian

// maxRetries keeps one write from sending without end, faster than a link can take it.
const maxRetries = 255

// Write sends the MAD that follows a header at addr. Size is that of both.
func (f *File) Write(from adapter.Memory, addr adapter.Addr, size int) error {
	var hdr abi.MADHdr
	header := f.header(&hdr)
	if size < len(header)+mad.RMPPSize {
		return unix.EINVAL
	}
	if size-len(header) > mgmt.MaxMessage {
		return unix.ENOMEM
	}
	// A short MAD goes out with zeros after it.
	written := make([]byte, size, max(size, len(header)+mad.Size))
	if err := from.Read(addr, written); err != nil {
		return err
	}
	m := mad.MAD(written[copy(header, written):])

	f.port.Fabric.Lock()
	defer f.port.Fabric.Unlock()
	c := f.client(hdr.ID)
	to, ok := f.destination(&hdr)
	if c == nil || !ok || len(m) < m.Class().DataOffset() && m.Class().HasRMPP() {
		return unix.EINVAL
	}
	if !c.RMPP || !m.IsSegmented() {
		if len(m) > mad.Size {
			return unix.EINVAL
		}
		if m = m[:mad.Size]; c.RMPP && m.Class().HasRMPP() {
			clear(m[mad.HeaderSize:mad.RMPPSize])
		}
	}
	switch {
	case m.Class() == mad.DirectedRoute && !f.canStart(mad.Route(m)):
		return unix.EINVAL
	case f.held() >= maxHeld:
		return unix.ENOMEM
	case f.send(c, hdr, to, m) != nil:
		return unix.EINVAL
	}
	return nil
}

// destination ignores the header's Q_Key: as in the kernel, a MAD goes with that of its own QP.
func (f *File) destination(h *abi.MADHdr) (to mgmt.Address, ok bool) {
	to = mgmt.Address{
		LID: wire.LID(be.Uint16(h.LID[:])), QPN: wire.QPN(be.Uint32(h.QPN[:])), QKey: mad.GeneralQKey,
		SL: wire.SL(h.SL) & wire.MaxSL, PathBits: h.PathBits, PKeyIndex: h.PKeyIndex,
	}
	if h.GRHPresent == 0 {
		return to, true
	}
	own, ok := f.port.End.GID(int(h.GIDIndex))
	to.Global = &wire.GlobalRoute{
		SGID: own, DGID: h.GID, FlowLabel: be.Uint32(h.FlowLabel[:]) & wire.MaxFlowLabel, TrafficClass: h.TrafficClass, HopLimit: h.HopLimit,
	}
	return to, ok
}

// canStart reports whether a directed route makes sense at this end. Mistakes further on are time-outs.
func (f *File) canStart(r mad.Route) bool {
	leavesHere := !r.Returning() && r.SLID() == wire.PermissiveLID && r.Pointer() == 0 && r.Hops() > 0
	return r.Hops() <= mad.MaxHops && (!leavesHere || r.Out(1) == f.port.End.ID.Num)
}

// held returns the cost of what the file has sent and still keeps, and of what it has not read.
func (f *File) held() int {
	n := f.unread()
	for _, c := range f.clients {
		if c != nil {
			n += c.awaiting + c.Sending()
		}
	}
	return n
}

func (f *File) send(c *client, hdr abi.MADHdr, to mgmt.Address, m mad.MAD) error {
	if hdr.TimeoutMS == 0 {
		return c.Send(to, m)
	}
	var sent []byte
	retries := min(max(0, int(int32(hdr.Retries))), maxRetries)
	price := cost(m) + retries*mad.Size
	patience := mgmt.Patience{Timeout: time.Duration(hdr.TimeoutMS) * time.Millisecond, Retries: retries}
	err := c.Request(to, m, patience, func(response *mgmt.Datagram) {
		if c.awaiting -= price; response == nil || !f.receive(c, response) {
			hdr.Status = uint32(unix.ETIMEDOUT)
			f.push(message{hdr, sent})
		}
	})
	switch {
	case err == nil:
		sent = slices.Clone(m[:mad.HeaderSize]) // It now has the TID that went out.
		c.awaiting += price
	// A program's own segments share a TID, and so may its responses to different requesters.
	case errors.Is(err, mgmt.ErrDuplicate) && (m.Method().IsResponse() || !c.RMPP && m.IsSegmented()):
		return c.Send(to, m)
	}
	return err
}
