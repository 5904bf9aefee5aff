//go:build linux

package umad

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/mgmt"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/mgmt/mgmttest"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// memory is all that a program has mapped, from address 0.
type memory []byte

func (m memory) Read(addr adapter.Addr, b []byte) error {
	if int(addr)+len(b) > len(m) {
		return unix.EFAULT
	}
	copy(b, m[addr:])
	return nil
}

func (m memory) Write(addr adapter.Addr, b []byte) error {
	if int(addr)+len(b) > len(m) {
		return unix.EFAULT
	}
	copy(m[addr:], b)
	return nil
}

// program stands in for a process with an open device.
type program struct {
	*File
	*mgmttest.Bench
}

const (
	vendorClass mad.Class = 0x32
	vendor      mad.OUI   = 0x123456
	headerLen             = 64
)

func start(t testing.TB) *mgmttest.Bench { return mgmttest.Start(t, "small", fabric.Management{}) }

func portOf(b *mgmttest.Bench, name string) Port {
	return Port{End: b.End(name), Agents: b.Agents, Fabric: new(sync.Mutex)}
}

func open(b *mgmttest.Bench, host string) program {
	f, err := Open(portOf(b, host))
	expect(b.T, err, nil)
	b.T.Cleanup(func() {
		if !f.closed {
			f.Close()
		}
	})
	return program{f, b}
}

func expect(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func ioctl[T any](p program, request uint32, arg *T) error {
	return p.Ioctl(memory(abi.Bytes(arg)), request, 0)
}

// serving asks for a vendor's class with RMPP.
func serving(methods ...mad.Method) abi.MADRegReq2 {
	r := abi.MADRegReq2{QPN: 1, MgmtClass: uint8(vendorClass), MgmtClassVersion: 1, OUI: uint32(vendor), RMPPVersion: 1}
	for _, m := range methods {
		r.MethodMask[m/8] |= 1 << (m % 8)
	}
	return r
}

func (p program) with(r abi.MADRegReq2) program {
	p.T.Helper()
	expect(p.T, ioctl(p, abi.IB_USER_MAD_REGISTER_AGENT2, &r), nil)
	return p
}

// to addresses a host's QP1 from agent 0.
func (p program) to(host string, timeoutMS uint32) (h abi.MADHdr) {
	be.PutUint16(h.LID[:], uint16(p.End(host).LID))
	h.QPN[3], h.TimeoutMS = 1, timeoutMS
	return h
}

func (p program) write(h abi.MADHdr, m mad.MAD) error {
	b := slices.Concat(p.header(&h), m)
	return p.Write(memory(b), 0, len(b))
}

// read returns all that was written to a buffer, and only that if the read succeeded.
func (p program) read(size int) (h abi.MADHdr, m mad.MAD, err error) {
	b := make(memory, size)
	n, err := p.Read(b, 0, size)
	if err == nil {
		b = b[:n]
	}
	return h, mad.MAD(b[copy(p.header(&h), b):]), err
}

func (p program) next() (abi.MADHdr, mad.MAD) {
	p.T.Helper()
	p.Wait(time.Millisecond)
	h, m, err := p.read(headerLen + mad.Size)
	expect(p.T, err, nil)
	return h, m
}

func (p program) readable() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.FD()), Events: unix.POLLIN}}, 0)
	return n > 0
}

func vendorMAD(method mad.Method, tid mad.TID) mad.MAD {
	m := mad.New(vendorClass, method, 1, 0)
	m.SetTID(tid)
	be.PutUint32(m[36:], uint32(vendor))
	return m
}

func longMAD(size int, tid mad.TID) mad.MAD {
	m := append(vendorMAD(mad.Set, tid), make([]byte, size)...)[:size]
	mad.RMPP(m).SetHeader(mad.Segment, 0, 0, 0, 0)
	for i := vendorClass.DataOffset(); i < size; i++ {
		m[i] = byte(i ^ i>>8 ^ i>>16)
	}
	return m
}

func directed(path ...topology.PortNum) mad.MAD {
	m := mad.New(mad.DirectedRoute, mad.Get, mad.AttrNodeDescription, 0)
	mad.Route(m).Direct(path)
	return m
}

func TestHeaderIsSettledByTheFirstAgent(t *testing.T) {
	const first, second, enable = abi.IB_USER_MAD_REGISTER_AGENT, abi.IB_USER_MAD_REGISTER_AGENT2, abi.IB_USER_MAD_ENABLE_PKEY
	b := start(t)
	for _, c := range []struct {
		requests []uint32
		length   uint32
	}{{[]uint32{first}, 56}, {[]uint32{enable, first}, 64}, {[]uint32{second}, 64}, {[]uint32{first, second}, 56}} {
		p := open(b, "host0")
		for _, request := range c.requests {
			expect(t, ioctl(p, request, new(abi.MADRegReq2)), nil)
		}
		expect(t, p.Ioctl(nil, enable, 0), unix.EINVAL)
		expect(t, p.write(p.to("host0", 100), directed(1, 2)), nil)
		if h, m := p.next(); h.Length != c.length+mad.Size || len(m) != mad.Size || !bytes.HasPrefix(m.Data(), []byte("host1 ibfab0\x00")) {
			t.Errorf("after %x: length %d, and %q", c.requests, h.Length, m)
		}
	}
}

func TestRegistrationsThatTheKernelRefuses(t *testing.T) {
	b := start(t)
	owner, p := open(b, "host0").with(serving(mad.Set)), open(b, "host0")
	for name, spoil := range map[string]func(*abi.MADRegReq2){
		"QP 2":                  func(r *abi.MADRegReq2) { r.QPN = 2 },
		"a GMP on QP0":          func(r *abi.MADRegReq2) { r.QPN = 0 },
		"an SMP on QP1":         func(r *abi.MADRegReq2) { r.MgmtClass, r.RMPPVersion = 1, 0 },
		"class":                 func(r *abi.MADRegReq2) { r.MgmtClass, r.RMPPVersion = 0x50, 0 },
		"class version":         func(r *abi.MADRegReq2) { r.MgmtClassVersion = 0x83 },
		"no OUI":                func(r *abi.MADRegReq2) { r.OUI = 0 },
		"long OUI":              func(r *abi.MADRegReq2) { r.OUI = 1 << 24 },
		"RMPP version":          func(r *abi.MADRegReq2) { r.RMPPVersion = 2 },
		"class without RMPP":    func(r *abi.MADRegReq2) { r.MgmtClass = uint8(mad.Performance) },
		"own RMPP and no class": func(r *abi.MADRegReq2) { r.MgmtClass, r.Flags = 0, abi.IB_USER_MAD_USER_RMPP },
		"method taken":          func(r *abi.MADRegReq2) { *r = serving(mad.Get, mad.Set) },
		"flags":                 func(r *abi.MADRegReq2) { r.Flags = 2 },
	} {
		r := serving(mad.Get)
		spoil(&r)
		if err := ioctl(p, abi.IB_USER_MAD_REGISTER_AGENT2, &r); !errors.Is(err, unix.EINVAL) || r.Flags > abi.IB_USER_MAD_REG_FLAGS_CAP {
			t.Errorf("%s: %v, flags %d", name, err, r.Flags)
		}
	}
	expect(t, p.Ioctl(memory{}, abi.IB_USER_MAD_REGISTER_AGENT, 0), unix.EFAULT)
	expect(t, p.Ioctl(memory{}, abi.RDMA_VERBS_IOCTL, 0), unix.ENOTTY)

	owner.Close()
	p.with(serving(mad.Set))
	for range maxAgents - 1 {
		p.with(serving())
	}
	r := serving()
	expect(t, ioctl(p, abi.IB_USER_MAD_REGISTER_AGENT2, &r), unix.ENOMEM)
	expect(t, ioctl(p, abi.IB_USER_MAD_UNREGISTER_AGENT, new(abi.AgentID(7))), nil)
	expect(t, ioctl(p, abi.IB_USER_MAD_UNREGISTER_AGENT, new(abi.AgentID(7))), unix.EINVAL)
	expect(t, ioctl(p, abi.IB_USER_MAD_UNREGISTER_AGENT, new(abi.AgentID(maxAgents))), unix.EINVAL)
	if expect(t, ioctl(p, abi.IB_USER_MAD_REGISTER_AGENT2, &r), nil); r.ID != 7 {
		t.Errorf("got agent %d, want the free one", r.ID)
	}
}

func TestWritesThatTheKernelRefuses(t *testing.T) {
	p := open(start(t), "host0").with(serving())
	h, m := p.to("host7", 100), vendorMAD(mad.Get, 1)
	noAgent, noGID := h, h
	noAgent.ID, noGID.GRHPresent, noGID.GIDIndex = 1, 1, 1
	expect(t, p.write(noAgent, m), unix.EINVAL)
	expect(t, p.write(noGID, m), unix.EINVAL)
	expect(t, p.write(h, m[:mad.RMPPSize-1]), unix.EINVAL)
	expect(t, p.write(h, append(m, 0)), unix.EINVAL)
	expect(t, p.write(h, directed(2)), unix.EINVAL)
	expect(t, p.Write(memory{}, 0, 320), unix.EFAULT)
	expect(t, p.Write(memory{}, 0, headerLen+mgmt.MaxMessage+1), unix.ENOMEM)
	expect(t, p.write(h, m[:vendorClass.DataOffset()]), nil)
	expect(t, p.write(h, m), unix.EINVAL) // That TID is under way.
}

func TestReplyGoesBackByTheHeaderOfItsRequest(t *testing.T) {
	b := start(t)
	client, server := open(b, "host0").with(serving()), open(b, "host7").with(abi.MADRegReq2{}).with(serving(mad.Get))
	to := client.to("host7", 100)
	to.SL, to.GRHPresent, to.TrafficClass, to.FlowLabel = 3, 1, 5, [4]byte{0, 1, 2, 3}
	to.GID, _ = b.End("host7").GID(0)
	expect(t, client.write(to, vendorMAD(mad.Get, 42)), nil)

	from, m := server.next()
	want := to
	want.ID, want.TimeoutMS, want.Length, want.LID, want.HopLimit = 1, 0, 320, [2]byte{0, 1}, 255
	if want.GID, _ = b.End("host0").GID(0); from != want {
		t.Errorf("got  %+v\nwant %+v", from, want)
	}
	m.Answer(mad.Busy)
	expect(t, server.write(from, m), nil)
	if h, m := client.next(); h.Status != 0 || h.GID != to.GID || h.LID != to.LID || m.Status() != mad.Busy || uint32(m.TID()) != 42 {
		t.Errorf("got %+v, %x", h, m)
	}
}

func TestUnansweredRequestIsRepeatedAndThenComesBack(t *testing.T) {
	b := start(t)
	client, server := open(b, "host0").with(serving()), open(b, "host7").with(serving(mad.Get))
	to := client.to("host7", 100)
	to.Retries = 2
	expect(t, client.write(to, vendorMAD(mad.Get, 42)), nil)
	if b.Wait(299 * time.Millisecond); client.readable() {
		t.Error("readable before the last time-out")
	}
	if b.Wait(2 * time.Millisecond); !client.readable() {
		t.Error("not readable after it")
	}
	h, back := client.next()
	if to.Status = uint32(unix.ETIMEDOUT); h != to || len(back) != mad.HeaderSize || client.readable() || client.held() != 0 {
		t.Errorf("got %+v, %x; %d bytes are held", h, back, client.held())
	}
	for range 3 {
		if _, m := server.next(); !bytes.HasPrefix(m, back) {
			t.Errorf("%x came, and %x came back", m, back)
		}
	}
	_, _, err := server.read(320)
	expect(t, err, unix.EAGAIN)
}

func TestLongMessageWaitsForABufferThatHoldsIt(t *testing.T) {
	b := start(t)
	client, server := open(b, "host0").with(serving()), open(b, "host7").with(serving(mad.Set))
	sizes := []int{40, 255, 256, 257, 40 + 2*216, 100_000}
	if !testing.Short() {
		sizes = append(sizes, mgmt.MaxMessage)
	}
	for _, size := range sizes {
		sent := longMAD(size, 1)
		expect(t, client.write(client.to("host7", 0), sent), nil)
		b.Wait(5 * time.Second)
		_, _, err := server.read(headerLen + min(size, mad.Size) - 1)
		expect(t, err, unix.EINVAL)
		_, err = server.Read(memory{}, 0, headerLen+size)
		expect(t, err, unix.EFAULT)
		if size > mad.Size {
			h, m, err := server.read(headerLen + size - 1)
			if expect(t, err, unix.ENOSPC); int(h.Length) != headerLen+size || !bytes.Equal(m[36:mad.Size], sent[36:mad.Size]) {
				t.Errorf("%d bytes: a short read gave length %d and %x", size, h.Length, m[:mad.Size])
			}
		}
		_, m, err := server.read(headerLen + size)
		if expect(t, err, nil); !bytes.Equal(m[36:], sent[36:]) || server.readable() || client.held() != 0 {
			t.Errorf("%d bytes came as %d, or changed, or are still held", size, len(m))
		}
	}
}

func TestProgramThatDoesRMPPItselfGetsSegments(t *testing.T) {
	b, own := start(t), serving(mad.Set)
	own.Flags = abi.IB_USER_MAD_USER_RMPP
	client, server := open(b, "host0").with(serving()), open(b, "host7").with(own)
	expect(t, client.write(client.to("host7", 0), longMAD(1000, 1)), nil)
	from, m := server.next()
	if r := mad.RMPP(m); r.Number() != 1 || r.Has(mad.Last) || server.readable() {
		t.Fatalf("got %x", m)
	}
	m.SetMethod(m.Method() ^ mad.Response)
	mad.RMPP(m).SetHeader(mad.Ack, 0, 0, 1, 2)
	expect(t, server.write(from, m), nil)
	if _, m = server.next(); mad.RMPP(m).Number() != 2 {
		t.Errorf("after an ACK: %x", m)
	}
}

func TestWhatAProgramLeavesUnreadIsBounded(t *testing.T) {
	b := start(t)
	client, server := open(b, "host0").with(serving()), open(b, "host1").with(serving(mad.Get))
	fit := maxHeld / cost(nil)
	for range fit + 5 {
		expect(t, client.write(client.to("host1", 0), vendorMAD(mad.Get, 1)), nil)
		b.Wait(time.Microsecond)
	}
	b.Wait(time.Millisecond)
	if dropped := b.End("host1").Adapter.Count(incident.BufferFull); server.messages.Len() != fit || dropped != 5 {
		t.Errorf("%d are kept and %d were dropped", server.messages.Len(), dropped)
	}
	expect(t, server.write(server.to("host0", 100), vendorMAD(mad.Get, 1)), unix.ENOMEM)
	server.next()
	expect(t, server.write(server.to("host0", 100), vendorMAD(mad.Get, 1)), nil)
}

func TestWhatAProgramHasUnderWayIsBounded(t *testing.T) {
	b := start(t)
	for name, write := range map[string]func(program, mad.TID) error{
		"long messages": func(p program, tid mad.TID) error { return p.write(p.to("host7", 0), longMAD(1<<20, tid)) },
		"retries": func(p program, tid mad.TID) error {
			h := p.to("host7", 1)
			h.Retries = 1<<31 - 1
			return p.write(h, vendorMAD(mad.Report, tid))
		},
	} {
		p := open(b, "host0").with(serving())
		var err error
		for tid := mad.TID(0); tid < 1000 && err == nil; tid++ {
			err = write(p, tid)
		}
		if !errors.Is(err, unix.ENOMEM) {
			t.Errorf("%s: %v", name, err)
		}
		b.Wait(5 * time.Second)
		expect(t, write(p, 0), nil)
		p.Close()
	}

	p := open(b, "host0").with(serving())
	b.End("host1").SetStalled(true)
	for range 40_000 {
		expect(t, p.write(p.to("host1", 0), vendorMAD(mad.Report, 1)), nil)
		b.Wait(time.Microsecond)
	}
	if b.End("host0").Adapter.Count(incident.BufferFull) == 0 {
		t.Error("a lane that has stopped queues without limit")
	}
}

func TestIsSMHasOneHolder(t *testing.T) {
	b := start(t)
	port := portOf(b, "host0")
	for range 2 {
		claim, err := OpenIsSM(port)
		expect(t, err, nil)
		_, err = OpenIsSM(port)
		if expect(t, err, unix.EAGAIN); port.End.Capabilities()&wire.IsSM == 0 {
			t.Error("the port does not say that it has a manager")
		}
		claim.Close()
	}
	_, err := OpenIsSM(portOf(b, "leaf0"))
	expect(t, err, unix.EAGAIN)

	b.StopManagers()
	claim, err := OpenIsSM(portOf(b, "leaf0"))
	expect(t, err, nil)
	defer claim.Close()
	if b.StartManagers(sm.Options{}) == nil {
		t.Error("the built-in manager has started on a port that another holds")
	}
}

// FuzzFile plays steps that each have a kind and a length, and then that many bytes.
func FuzzFile(f *testing.F) {
	const write = 4
	step := func(kind byte, parts ...[]byte) []byte {
		b := slices.Concat(parts...)
		return append([]byte{kind, byte(len(b) >> 8), byte(len(b))}, b...)
	}
	header := func(lid byte) []byte {
		return abi.Bytes(&abi.MADHdr{MADHdrOld: abi.MADHdrOld{TimeoutMS: 1, Retries: 1, LID: [2]byte{0, lid}, QPN: [4]byte{3: 1}}})
	}
	register, read := step(3, abi.Bytes(new(serving(mad.Get, mad.Set)))), step(write+1, make([]byte, 320))
	f.Add(slices.Concat(register, step(write, header(1), longMAD(600, 1)), read, step(1, make([]byte, 4))))
	f.Add(slices.Concat(register, step(write, header(9), directed(1, 5)), read))
	for class, attributes := range map[mad.Class][]mad.AttrID{
		mad.LIDRouted:   {0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1b, 0x20, mad.AttrCableInfo},
		mad.Performance: {0x12, 0x15, 0x1d},
		mad.Congestion:  {0x12, 0x13, 0x14, 0x15, 0x16, 0x17},
		mad.SubnetAdmin: {0x03, 0x11, 0x31, 0x35, 0x38},
	} {
		for _, id := range attributes {
			m := mad.New(class, mad.Set, id, 0)
			f.Add(slices.Concat(register, step(write, header(9), m), step(write, header(2), m), read))
		}
	}

	requests := [write]uint32{abi.IB_USER_MAD_REGISTER_AGENT, abi.IB_USER_MAD_UNREGISTER_AGENT, abi.IB_USER_MAD_ENABLE_PKEY, abi.IB_USER_MAD_REGISTER_AGENT2}
	f.Fuzz(func(t *testing.T, steps []byte) {
		p := open(start(t), "host0")
		for steps = slices.Clone(steps); len(steps) >= 3; p.Wait(time.Millisecond) {
			kind, arg := steps[0]%(write+2), memory(steps[3:min(len(steps), 3+int(be.Uint16(steps[1:])))])
			var err error
			switch steps = steps[3+len(arg):]; {
			case kind < write:
				err = p.Ioctl(arg, requests[kind], 0)
			case kind == write:
				err = p.Write(arg, 0, len(arg))
			default:
				_, err = p.Read(arg, 0, len(arg))
			}
			if _, is := errors.AsType[unix.Errno](err); err != nil && !is {
				t.Fatalf("%v is no errno", err)
			}
			if p.readable() != (p.unread() > 0) {
				t.Fatalf("poll disagrees with the %d bytes that are unread", p.unread())
			}
		}
		p.Close()
		p.Wait(3 * time.Second)
	})
}
