package agent

import (
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/topology"
)

// trapPatience repeats a trap until the manager represses it, and in the end lets an unmanaged fabric go idle.
var trapPatience = mgmt.Patience{Timeout: 500 * time.Millisecond, Retries: 10}

// traps are those of one end port.
type traps struct {
	client  *mgmt.Client
	lastTID mad.TID
	// quiet holds back traps of a kind that packets can cause at any rate.
	quiet event.Timer
}

// quietTime is the least time between a port's traps about bad keys.
const quietTime = time.Second

func (p *port) trap(n mad.Notice) {
	if p.end.SMLID == 0 || p.LID == 0 {
		return
	}
	if p.traps == nil {
		client, _ := p.end.Register(mgmt.Registration{}, nil) // It serves nothing, so nothing is taken.
		p.traps = &traps{client: client, quiet: event.Timer{Handler: event.Func(func() {})}}
	}
	t := p.traps
	if n.Type == mad.Security {
		if t.quiet.Running() {
			return
		}
		p.clock().Start(&t.quiet, quietTime)
	}
	m := mad.New(mad.LIDRouted, mad.Trap, mad.AttrNotice, 0)
	t.lastTID++
	m.SetTID(t.lastTID)
	m.SetKey(p.mKey.key)
	mad.Encode(m.Data(), &n)
	_ = t.client.Request(mgmt.Address{LID: p.end.SMLID, SL: p.end.SMSL}, m, trapPatience, func(*mgmt.Datagram) {}) // It is whole, and new.
}

// Violated implements [mgmt.Agents].
func (a *Agents) Violated(at *mgmt.Port, why incident.Reason, pkt *network.Packet) {
	p, number := a.port(at.ID), mad.BadPKey
	about := mad.AboutKey{From: pkt.SLID, To: pkt.DLID, Key: uint32(pkt.PKey), SL: pkt.SL, FromQP: pkt.SrcQP, ToQP: pkt.DestQP}
	if why == incident.QKeyMismatch {
		number, about.Key = mad.BadQKey, uint32(pkt.QKey)
	}
	if pkt.Global != nil {
		about.FromGID, about.ToGID = pkt.Global.SGID, pkt.Global.DGID
	}
	p.trap(mad.NewNotice(number, mad.Security, mad.Producer(p.node.nodeType()), p.LID, about))
}

// SetIsSM says whether a subnet manager runs on an end port, and tells the master.
func (a *Agents) SetIsSM(id topology.Port, is bool) {
	p := a.port(id)
	p.end.IsSM = is
	p.trap(mad.CapabilitiesNotice(p.node.nodeType(), new(p.info())))
}
