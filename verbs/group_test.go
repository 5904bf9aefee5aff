package verbs_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/ibfab/ibfab"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/live"
	"github.com/ibfab/ibfab/topology"
	"github.com/ibfab/ibfab/verbs"
)

var news = verbs.GID{0xff, 0x12, 15: 7}

func member(t *testing.T, f *ibfab.Fabric, host string) (*node, verbs.Group) {
	n := newNode(t, f, host, verbs.UD)
	n.readyUD()
	g, err := n.QP.Join(patient(t), news)
	ok(t, err)
	return n, g
}

// tell sends to a group, and checks that the hearers get the datagram, and that no other completion comes.
func (n *node) tell(g verbs.Group, text string, hearers ...*node) {
	n.t.Helper()
	for _, h := range hearers {
		h.postRecv(1)
	}
	wr := verbs.SendWR{Op: verbs.OpSend, Inline: []byte(text), AH: must(n.PD.CreateAH(g.AV)), RemoteQPN: verbs.MulticastQPN, RemoteQKey: g.QKey}
	equal(n.t, "the send", n.do(wr).Op, verbs.WCSend)
	for _, h := range hearers {
		equal(n.t, "the receive", h.wait(), verbs.WC{
			ID: 1, QPN: h.QP.Num(), Op: verbs.WCRecv, ByteLen: verbs.GRHLen + len(text), Flags: verbs.WithGRH, SrcQPN: n.QP.Num(), SLID: n.lid,
		})
		if got := h.mem[24 : verbs.GRHLen+len(text)]; !bytes.Equal(got, append(g.AV.DGID[:], text...)) {
			n.t.Errorf("the DGID and the payload are %q", got)
		}
	}
}

func TestGroupsReachTheirMembers(t *testing.T) {
	f := start(t)
	a, g := member(t, f, "host0")
	neighbour, _ := member(t, f, "host1")
	far, same := member(t, f, "host7")
	twin, _ := member(t, f, "host7")
	equal(t, "the group", g, verbs.Group{QKey: testQKey, MTU: verbs.MTU4096, AV: verbs.AHAttr{Port: 1, DLID: g.AV.DLID, Global: true, DGID: news}})
	equal(t, "the group of a later member", same, g)
	a.tell(g, "to all", a, neighbour, far, twin)

	refused(t, far.QP.Close(), verbs.ErrBusy, "multicast")
	ok(t, far.QP.Leave(patient(t), news))
	refused(t, far.QP.Leave(patient(t), news), verbs.ErrInvalid, "has not joined")
	far.postRecv(2)
	a.tell(g, "the port is still in it", a, neighbour, twin)
	far.expectQuiet()
	ok(t, far.QP.Close())
}

// A group lasts as long as it has members, so another Q_Key is taken only if the administration has heard that all have gone.
func TestLeavingReachesTheAdministration(t *testing.T) {
	f := start(t)
	a, _ := member(t, f, "host0")
	must(a.QP.Join(patient(t), news))
	closed, _ := member(t, f, "host1")
	other := newNode(t, f, "host7", verbs.UD)
	other.readyUD()
	ok(t, other.QP.Modify(verbs.QPAttr{QKey: 5}, verbs.AttrQKey))
	refused(t, errOf(other.QP.Join(patient(t), news)), verbs.ErrInvalid, "must have Q_Key 0x5")

	ok(t, closed.dev.Close())
	ok(t, a.QP.Leave(patient(t), news))
	g, err := other.QP.Join(patient(t), news)
	ok(t, err)
	equal(t, "Q_Key", g.QKey, 5)
}

func TestJoiningAgainAfterAFlap(t *testing.T) {
	f := start(t)
	a, g := member(t, f, "host0")
	b, _ := member(t, f, "host7")
	ok(t, f.LinkDown("host7"))
	refused(t, errOf(b.QP.Join(patient(t), news)), verbs.ErrInvalid, "port 1 is Down")
	ok(t, f.LinkUp("host7"))
	must(b.QP.Join(patient(t), news))
	a.tell(g, "again", a, b)
	ok(t, b.QP.Leave(patient(t), news))
	ok(t, b.QP.Close())
}

func TestJoinRefusals(t *testing.T) {
	rc, _ := pair(t, verbs.RC)
	refused(t, errOf(rc.QP.Join(patient(t), news)), verbs.ErrInvalid, "only a UD QP")
	ud, _ := nodes(t, verbs.UD)
	refused(t, errOf(ud.QP.Join(patient(t), news)), verbs.ErrInvalid, "INIT first")
	refused(t, errOf(ud.QP.Join(patient(t), verbs.GID{0xfe})), verbs.ErrInvalid, "not a multicast GID")
}

// cutOff returns a node whose port is active, and whose requests reach no manager.
func cutOff(t *testing.T) *node {
	e := must(live.Start(must(topology.Load("small")), live.Options{}))
	t.Cleanup(func() { ok(t, e.Stop()) })
	ok(t, e.SetCables(must(e.FindLinks("leaf1:[5-8]")), fabric.Unplug))
	dev := must(new(verbs.Driver).Open((*verbs.Handle)(e.Hosts[7].Devices[0].Open(e))))
	n := &node{t: t, dev: dev, Endpoint: must(dev.CreateEndpoint(verbs.UD))}
	n.readyUD()
	return n
}

func TestJoinWithoutAnAnswer(t *testing.T) {
	n := cutOff(t)
	refused(t, errOf(n.QP.Join(impatient(), news)), context.Canceled, "")

	// The context is asked only once the request is out, and the call is about to sleep.
	closing := onDone{patient(t), func() { _ = n.QP.Close() }}
	refused(t, errOf(n.QP.Join(closing, news)), verbs.ErrClosed, "the QP is closed")
	if !testing.Short() {
		refused(t, errOf(cutOff(t).QP.Join(patient(t), news)), context.DeadlineExceeded, "does not answer")
	}
}

type onDone struct {
	context.Context
	do func()
}

func (c onDone) Done() <-chan struct{} {
	c.do()
	return c.Context.Done()
}
