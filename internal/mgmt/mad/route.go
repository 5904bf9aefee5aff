package mad

import (
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Route is an SMP of class [DirectedRoute], which names the port by which to leave each node (14.2.2).
type Route MAD

// MaxHops is the longest path that it holds.
const MaxHops = 63

// returning is the bit of the status field that marks the way back.
const returning = 1 << 15

// Direct sends an SMP along a path from its sender.
func (r Route) Direct(path []topology.PortNum) {
	r[7] = byte(len(path))
	be.PutUint16(r[32:], uint16(wire.PermissiveLID))
	be.PutUint16(r[34:], uint16(wire.PermissiveLID))
	for i, num := range path {
		r[128+1+i] = byte(num)
	}
}

// Returning reports whether the SMP is on its way back.
func (r Route) Returning() bool { return be.Uint16(r[4:])&returning != 0 }

// Hops returns the length of the path.
func (r Route) Hops() int { return int(r[7]) }

// Pointer returns the hop that the SMP is on: from 1, and Hops+1 at the far end.
func (r Route) Pointer() int { return int(r[6]) }

// SetPointer moves it.
func (r Route) SetPointer(hop int) { r[6] = byte(hop) }

// SLID is permissive, or else the requester, which reaches the path's start by LID.
func (r Route) SLID() wire.LID { return wire.LID(be.Uint16(r[32:])) }

// DLID is permissive, or else the responder, which the path's end reaches by LID.
func (r Route) DLID() wire.LID { return wire.LID(be.Uint16(r[34:])) }

// Out returns the port by which a hop leaves.
func (r Route) Out(hop int) topology.PortNum { return topology.PortNum(r[128+hop]) }

// Back returns the port by which a hop came in.
func (r Route) Back(hop int) topology.PortNum { return topology.PortNum(r[192+hop]) }

// SetBack records it.
func (r Route) SetBack(hop int, num topology.PortNum) { r[192+hop] = byte(num) }
