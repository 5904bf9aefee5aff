package fabric

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// ErrNoAnswer means that a request to the subnet administration has timed out.
var ErrNoAnswer = errors.New("the subnet administration does not answer")

var adminPatience = mgmt.Patience{Timeout: time.Second, Retries: 4}

// portInGroup is what the administration knows as a member. All on the port share it, so the last of them leaves.
type portInGroup struct {
	port topology.Port
	mgid wire.GID
}

// Membership is one user's part in a multicast group.
type Membership struct {
	// Pending says that the administration has yet to answer the latest request. After that, Err says how it went.
	Pending bool
	Err     error
	// Group is the answer to the join.
	Group mad.MemberRecord

	fabric *Fabric
	portInGroup
	client *mgmt.Client // while a request is pending
}

// Join asks the subnet administration to make a port a full member of a group with these keys,
// and to create the group if there is none. It calls done when that is no longer pending.
// Whatever the outcome, the caller must call [Membership.Leave] once.
func (d Device) Join(p *adapter.Port, mgid wire.GID, pkey wire.PKey, qkey wire.QKey, done func()) *Membership {
	f := d.fabric
	m := &Membership{fabric: f, portInGroup: portInGroup{p.ID, mgid}}
	if f.members == nil {
		f.members = make(map[portInGroup]int)
	}
	f.members[m.portInGroup]++

	want := mad.MemberRecord{PKey: pkey | wire.FullMember, QKey: qkey}
	joined := func(response mad.MAD) {
		switch status := response.Status(); status {
		case mad.OK:
			m.Group = mad.Decode[mad.MemberRecord](response.Data())
		case mad.OutOfResources:
			m.Err = fmt.Errorf("%w: the subnet has no room for group %v", adapter.ErrExhausted, mgid)
		default:
			m.Err = fmt.Errorf("%w: the subnet administration refuses group %v with status %#x; "+
				"one that exists must have Q_Key %#x and P_Key %#x, and be no faster than the port", adapter.ErrInvalid, mgid, status, qkey, want.PKey)
		}
	}
	// A group that exists has its own service level and class, so those are named only to create one.
	m.ask(mad.Set, want, mad.MemberToJoin|mad.MemberQKey|mad.MemberPKey, done, func(response mad.MAD) {
		if response.Status() == mad.TooFewComponents {
			m.ask(mad.Set, want, mad.MemberToCreate, done, joined)
		} else {
			joined(response)
		}
	})
	return m
}

// Leave ends the membership, and the port's if it was the last. If that is pending when it returns, it calls done later.
func (m *Membership) Leave(done func()) {
	m.endRequest()
	f := m.fabric
	if m.Err = nil; f.members[m.portInGroup] > 1 {
		f.members[m.portInGroup]--
		return
	}
	delete(f.members, m.portInGroup)
	// A port that is down is in no group, and a refusal says the same.
	if f.Net.Port(m.port).State() == wire.PortActive {
		m.ask(mad.Delete, mad.MemberRecord{}, mad.MemberToJoin, done, func(mad.MAD) {})
	}
}

// ask sends a request about the port's membership. Answered gets the response if one comes, and may ask again.
func (m *Membership) ask(method mad.Method, record mad.MemberRecord, mask mad.ComponentMask, done func(), answered func(mad.MAD)) {
	port := m.fabric.Plane.Port(m.port)
	record.MGID, record.PortGID, record.JoinState = m.mgid, wire.MakeGID(port.Prefix, port.GUID), mad.FullMember
	request := mad.New(mad.SubnetAdmin, method, mad.AttrMemberRecord, 0)
	mad.Admin(request).SetMask(mask)
	mad.Encode(request.Data(), &record)
	to := mgmt.Address{
		LID: port.SMLID, SL: port.SMSL, QPN: wire.GeneralQPN, QKey: mad.GeneralQKey,
		PKeyIndex: uint16(max(0, slices.IndexFunc(port.PKeys, wire.DefaultPKey.Admits))),
	}

	if m.client, m.Err = port.Register(mgmt.Registration{}, nil); m.Err != nil {
		return
	}
	m.Pending = true
	m.Err = m.client.Request(to, request, adminPatience, func(d *mgmt.Datagram) {
		if m.endRequest(); d == nil {
			m.Err = ErrNoAnswer
		} else {
			answered(d.MAD)
		}
		if !m.Pending {
			done()
		}
	})
	if m.Err != nil {
		m.endRequest()
	}
}

func (m *Membership) endRequest() {
	if m.Pending {
		m.client.Close()
		m.Pending, m.client = false, nil
	}
}
