package mgmt_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

const vendorClass mad.Class = 0x30

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestDirectedRoutes(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{})
	lid := func(name string) wire.LID { return b.End(name).LID }
	const none = wire.PermissiveLID
	for _, c := range []struct {
		from      string
		start     wire.LID // reached by LID
		path      []topology.PortNum
		end       wire.LID // reached by LID from the path's end
		want      string
		localPort topology.PortNum
	}{
		{"host0", none, nil, none, "host0", 1},
		{"leaf0", none, nil, none, "leaf0", 0},
		{"host1", none, []topology.PortNum{1}, none, "leaf0", 2},
		{"host0", none, []topology.PortNum{1, 5, 5, 4}, none, "host7", 1},
		{"host0", none, []topology.PortNum{1, 5, 2, 1}, none, "host0", 1},
		{"host0", lid("spine0"), []topology.PortNum{6}, none, "leaf1", 6},
		{"host0", lid("host7"), nil, none, "host7", 1},
		{"host0", none, []topology.PortNum{1, 5}, lid("host6"), "host6", 1},
		{"host0", lid("leaf1"), []topology.PortNum{5}, lid("host2"), "host2", 1},
		{"host0", none, []topology.PortNum{2}, none, "", 0},       // The adapter has no such port.
		{"host0", none, []topology.PortNum{1, 2, 1}, none, "", 0}, // An adapter passes nothing on.
		{"host0", none, []topology.PortNum{1, 200}, none, "", 0},
		{"host0", none, []topology.PortNum{1, 0}, none, "", 0},
	} {
		from, m := b.End(c.from), mad.New(mad.DirectedRoute, mad.Get, mad.AttrNodeInfo, 0)
		mad.Route(m).Direct(c.path)
		if m[34], m[35] = byte(c.end>>8), byte(c.end); c.start != none {
			m[32], m[33] = byte(from.LID>>8), byte(from.LID)
		}
		response := b.Ask(from, mgmt.Address{LID: c.start}, m)
		if (response == nil) != (c.want == "") {
			t.Errorf("%+v: the response is %x", c, response)
		} else if response != nil {
			if info := mad.Decode[mad.NodeInfo](response.Data()); info.PortGUID != b.End(c.want).GUID || info.LocalPort != c.localPort {
				t.Errorf("%+v: got %+v", c, info)
			}
		}
	}
}

func TestQP1ChecksItsKeys(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{})
	from, to := b.End("host0"), b.End("host7")
	ask := func(at mgmt.Address) mad.MAD { return b.Ask(from, at, mad.New(vendorClass, mad.Get, 1, 0)) }
	if response := ask(mgmttest.To(to)); response == nil || response.Status() != mad.UnsupportedAttribute {
		t.Errorf("a Get that nobody serves got %x", response)
	}
	if ask(mgmt.Address{LID: to.LID, QPN: 1, QKey: 5}) != nil || to.Adapter.Count(incident.QKeyMismatch) != 1 {
		t.Error("a wrong Q_Key was let in")
	}
	if ask(mgmt.Address{LID: to.LID, QPN: 0}) != nil || to.Adapter.Count(incident.BadMAD) != 1 {
		t.Error("QP0 took a packet from a data lane")
	}
	from.PKeys, to.PKeys = []wire.PKey{0x7fff}, []wire.PKey{0x7fff}
	if ask(mgmttest.To(to)) != nil || to.Adapter.Count(incident.PKeyMismatch) != 1 {
		t.Error("two limited members talked")
	}
}

func TestRequestsAreRetriedAndThenFail(t *testing.T) {
	b := mgmttest.Start(t, "small", fabric.Management{})
	seen, service := 0, mgmt.Registration{Class: vendorClass, Version: 1, Methods: []mad.Method{mad.Get}}
	must(b.End("host7").Register(service, func(*mgmt.Datagram) { seen++ }))
	if _, err := b.End("host7").Register(service, nil); !errors.Is(err, mgmt.ErrMethodTaken) {
		t.Errorf("a second server got %v", err)
	}

	c, began, ended := must(b.End("host0").Register(mgmt.Registration{}, nil)), b.Net.Clock.Now(), event.Time(0)
	request := func() error {
		return c.Request(mgmttest.To(b.End("host7")), mad.New(vendorClass, mad.Get, 1, 0), mgmt.Patience{Timeout: time.Second, Retries: 2}, func(d *mgmt.Datagram) {
			if d == nil {
				ended = b.Net.Clock.Now()
			}
		})
	}
	if first, second := request(), request(); first != nil || !errors.Is(second, mgmt.ErrDuplicate) {
		t.Errorf("the same TID twice gave %v and %v", first, second)
	}
	if b.Wait(time.Minute); seen != 3 || ended-began != 3*event.Second {
		t.Errorf("it was seen %d times, and failed after %v", seen, ended-began)
	}
}

func TestLongMessagesSurviveABadLink(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		b := mgmttest.Start(t, "small", fabric.Management{})
		client, server := b.End("host0"), b.End(rapid.SampledFrom([]string{"host7", "spine0", "host0"}).Draw(r, "server"))
		bad := &network.Impairment{Lose: 0.01, Duplicate: 0.02, Reorder: 0.02, Delay: event.Microsecond}
		client.Impair(bad)
		client.Peer().Impair(bad)
		message := func(method mad.Method, label string) mad.MAD {
			m := mad.New(vendorClass, method, 1, 0)[:vendorClass.DataOffset()]
			mad.RMPP(m).SetHeader(mad.Segment, 0, 0, 0, 0)
			size := rapid.OneOf(rapid.SampledFrom([]int{0, 215, 216, 217, 432}), rapid.IntRange(0, 40_000)).Draw(r, label)
			for i := range size {
				m = append(m, byte(i%251))
			}
			return m
		}
		request, response := message(mad.Set, "request"), message(mad.GetResp, "response")

		var service *mgmt.Client
		var served, got []mad.MAD
		service = must(server.Register(mgmt.Registration{Class: vendorClass, Version: 1, Methods: []mad.Method{mad.Set}, RMPP: true}, func(d *mgmt.Datagram) {
			served = append(served, slices.Clone(d.MAD))
			response.SetTID(d.TID())
			must(0, service.Send(d.Address, response))
		}))
		c := must(client.Register(mgmt.Registration{RMPP: true}, nil))
		must(0, c.Request(mgmttest.To(server), request, mgmt.Patience{Timeout: time.Minute}, func(d *mgmt.Datagram) {
			if d != nil {
				got = append(got, slices.Clone(d.MAD))
			}
		}))
		if !b.Net.Clock.Run(10_000_000) {
			r.Fatal("the fabric does not come to rest")
		}
		if len(served) != 1 || len(got) != 1 || !bytes.Equal(served[0].Data(), request.Data()) || !bytes.Equal(got[0].Data(), response.Data()) {
			r.Fatalf("%d requests and %d responses came, or were not whole", len(served), len(got))
		}
	})
}

// Whatever a program sends, no node panics and the fabric comes to rest, unless a manager has work.
func FuzzMADs(f *testing.F) {
	for _, class := range []mad.Class{mad.LIDRouted, mad.DirectedRoute, mad.Performance, mad.Congestion, vendorClass} {
		for _, id := range []mad.AttrID{1, 2, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1b, 0x1d, 0x20, mad.AttrCableInfo} {
			for i, fill := range []byte{0, 1, 0xff} {
				m := mad.New(class, mad.Set, id, mad.Modifier(fill)*0x10101>>(8*i))
				mad.Route(m).Direct([]topology.PortNum{1})
				copy(m.Data(), bytes.Repeat([]byte{fill}, mad.Size))
				f.Add([]byte(m))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := mgmttest.Start(t, "fattree:hosts=2,radix=4", fabric.Management{})
		c := must(b.End("host0").Register(mgmt.Registration{}, nil))
		must(b.End("host1").Register(mgmt.Registration{Class: vendorClass, Version: 1, Methods: []mad.Method{mad.Set}, RMPP: true}, func(*mgmt.Datagram) {}))
		for _, to := range []string{"host1", "leaf0", "host0"} {
			m := make(mad.MAD, mad.Size)
			copy(m, data)
			must(0, c.Send(mgmttest.To(b.End(to)), m))
			b.Wait(time.Millisecond)
		}
		b.Wait(3 * time.Second)
		if b.StopManagers(); !b.Net.Clock.Run(100_000) {
			t.Fatal("the fabric does not come to rest")
		}
	})
}

// Each message is within the limit, and none ever ends.
func TestUnfinishedMessagesShareALimit(t *testing.T) {
	b := mgmttest.Start(t, "direct", fabric.Management{})
	from, to := b.End("host0"), b.End("host1")
	must(to.Register(mgmt.Registration{Class: vendorClass, Version: 1, Methods: []mad.Method{mad.Set}, RMPP: true}, func(*mgmt.Datagram) {}))
	stopped := false
	c := must(from.Register(mgmt.Registration{}, func(d *mgmt.Datagram) { stopped = stopped || mad.RMPP(d.MAD).Type() == mad.Stop }))
	m := mad.New(vendorClass, mad.Set, 1, 0)
	send := func(tid mad.TID, number int, flags mad.RMPPFlags) {
		m.SetTID(tid)
		mad.RMPP(m).SetHeader(mad.Segment, flags, 0, number, 0)
		must(0, c.Send(mgmttest.To(to), m))
	}
	const messages = 100
	for number, flags := 1, mad.First; !stopped; number, flags = number+1, 0 {
		if number*messages*len(m.Data()) > 3*mgmt.MaxMessage {
			t.Fatal("the port keeps all that comes")
		}
		for tid := range mad.TID(messages) {
			send(tid, number, flags)
		}
		b.Wait(100 * time.Microsecond)
	}
	b.Wait(time.Minute)
	stopped = false
	send(messages, 1, mad.First)
	if b.Wait(time.Millisecond); stopped {
		t.Error("those that timed out still count")
	}
}
