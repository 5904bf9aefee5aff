package adapter_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// TestScenarios plays the transcripts in testdata; -rewrite records them anew.
//
// "new SERVICE" starts a fabric with QP a on host0 and QP b on host7, and "run"
// goes on with it. Both take lines of input (see [script.do]), then run the fabric
// to rest and print what happened. "show=(packets,dma,time)" prints more. The
// other arguments of "new" are "burst", "fabric" for a file in testdata, and
// those of [script.addQP], for both QPs or, as in "b.mtu=256", for one.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, file string) {
		var s *script
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
			given, show := args{}, map[string]bool{}
			for _, arg := range d.CmdArgs {
				given[arg.Key] = strings.Join(arg.Vals, ",")
			}
			for what := range strings.SplitSeq(given["show"], ",") {
				show[what] = true
			}
			if d.Cmd == "new" {
				s = newScript(given)
			}
			s.show, s.began = show, s.clock.Now()
			for line := range strings.Lines(d.Input) {
				s.do(strings.Fields(line))
			}
			s.settle(t)
			return s.flush()
		})
	})
}

// args holds "key=value" words, and bare words with no value.
type args map[string]string

func parseArgs(words []string) args {
	a := args{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		a[key] = value
	}
	return a
}

func (a args) has(key string) bool {
	_, ok := a[key]
	return ok
}

func (a args) number(key string, otherwise int) int {
	if !a.has(key) {
		return otherwise
	}
	return number(a[key])
}

func number(text string) int { return int(must(strconv.ParseInt(text, 0, 64))) }

// set stores an argument, if it was given.
func set[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int](a args, key string, field *T) {
	*field = T(a.number(key, int(*field)))
}

func (a args) access(otherwise adapter.Access) (rights adapter.Access) {
	if !a.has("access") {
		return otherwise
	}
	for name := range strings.SplitSeq(a["access"], "+") {
		rights |= map[string]adapter.Access{
			"local": adapter.LocalWrite, "write": adapter.RemoteWrite, "read": adapter.RemoteRead,
			"atomic": adapter.RemoteAtomic, "bind": adapter.WindowBind, "zero": adapter.ZeroBased,
		}[name]
	}
	return rights
}

// script is a fabric whose objects have names, and the record of what they do.
type script struct {
	*rig
	transcript
	hosts   map[int]*host
	qps     map[string]*actor
	keys    map[string]wire.Key
	objects map[string]interface{ Destroy() error }
}

// host is a node with 1 GiB of memory and an SRQ.
type host struct {
	*node
	memory *loggedMemory
	srq    *adapter.SRQ
	shared adapter.RecvFIFO
}

// actor is a QP with a name. Its work requests are numbered from 1 as they are posted.
type actor struct {
	*end
	host   *host
	name   string
	peer   *actor
	cq     *adapter.CQ
	room   int // in the CQ, which is never polled
	lastID adapter.WRID
}

func newScript(given args) *script {
	desc := small
	if given.has("fabric") {
		desc = must(topology.Load("testdata/" + given["fabric"] + ".yaml"))
	}
	s := &script{
		rig:   newRig(desc, 1, given.number("burst", 0)),
		hosts: map[int]*host{}, qps: map[string]*actor{},
		keys: map[string]wire.Key{}, objects: map[string]interface{ Destroy() error }{},
	}
	s.watch()
	s.addPair("a", "b", given)
	return s
}

// addPair makes two QPs and takes them to RTS, or to the state in "upto".
func (s *script) addPair(first, second string, given args) {
	own := func(name string) args {
		a := args{}
		for _, prefix := range []string{"", name + "."} {
			for key, value := range given {
				if key, ok := strings.CutPrefix(key, prefix); ok {
					a[key] = value
				}
			}
		}
		return a
	}
	a, b := s.addQP(first, 0, 100, own(first)), s.addQP(second, len(s.Hosts)-1, 500, own(second))
	a.peer, b.peer = b, a
	for _, q := range []*actor{a, b} {
		given := own(q.name)
		q.aim(q.peer.end)
		applyAttrs(&q.attr, given)
		q.raise(parseState(given["upto"]))
	}
}

func (s *script) addQP(name string, hostIndex int, psn wire.PSN, given args) *actor {
	h := s.host(given.number("host", hostIndex), name)
	q := &actor{host: h, name: name, room: given.number("cq", 1000)}
	q.cq = must(h.CreateCQ(adapter.CQConfig{
		Queue:  &loggedCQ{s, q},
		Notify: func() { s.printf("%s: notified", name) },
		Events: s.listener(name),
	}))
	config := adapter.QPConfig{Service: wire.RC, SendCQ: q.cq, SignalAll: given.has("signal-all"), Events: s.listener(name)}
	if given.has("uc") {
		config.Service = wire.UC
	} else if given.has("ud") {
		config.Service = wire.UD
	}
	if given.has("srq") {
		config.SRQ = h.srq
	}
	q.end = h.end(config)
	q.attr.SendPSN = psn
	set(given, "slots", &q.sends.Capacity)
	applyAttrs(&q.attr, given)
	s.qps[name], s.objects[name] = q, q.qp
	s.keys[name+".lkey"], s.keys[name+".rkey"] = h.mr.LKey(), h.mr.RKey()
	s.objects[name+".mr"], s.objects[name+".pd"], s.objects[name+".cq"], s.objects[name+".srq"] = h.mr, h.pd, q.cq, h.srq
	return q
}

func (s *script) host(index int, name string) *host {
	if s.hosts[index] == nil {
		h := &host{memory: &loggedMemory{script: s, name: name, bytes: map[adapter.Addr]byte{}}}
		h.node, h.shared.Capacity = s.node(index, h.memory, 1<<30), 100
		h.srq = must(h.pd.CreateSRQ(&h.shared, s.listener(name)))
		for i := range h.Ports {
			h.Ports[i].PKeys = []wire.PKey{wire.DefaultPKey, 0x8001, 0x0001}
			h.Ports[i].Endpoint = &faultyPort{Endpoint: h.Ports[i].Endpoint, script: s, faults: map[int]string{}}
		}
		s.hosts[index] = h
	}
	return s.hosts[index]
}

func parseState(name string) adapter.QPState {
	for s := range adapter.Error + 1 {
		if s.String() == name {
			return s
		}
	}
	return adapter.ReadyToSend
}

func applyAttrs(attr *adapter.QPAttr, given args) {
	set(given, "port", &attr.Port)
	set(given, "psn", &attr.SendPSN)
	set(given, "pkey", &attr.PKeyIndex)
	set(given, "qkey", &attr.QKey)
	set(given, "qpn", &attr.DestQPN)
	set(given, "reads", &attr.MaxReads)
	set(given, "dest-reads", &attr.MaxDestReads)
	set(given, "timeout", &attr.Timeout)
	set(given, "retry", &attr.RetryCount)
	set(given, "rnr-retry", &attr.RNRRetry)
	set(given, "rnr-timer", &attr.MinRNRTimer)
	set(given, "dlid", &attr.AV.DLID)
	set(given, "sl", &attr.AV.SL)
	for attr.MTU.Bytes() > given.number("mtu", 4096) {
		attr.MTU--
	}
	attr.Access = given.access(attr.Access)
	attr.AV.Global = attr.AV.Global || given.has("grh")
	if given.has("wrong-gid") {
		attr.AV.DGID = wire.GID{15: 1}
	}
}

// do carries out one line: "wait SPAN", "pair NAME NAME ARGS", "destroy OBJECT",
// or the name of a QP and then one of the commands of [script.act].
func (s *script) do(words []string) {
	var err error
	switch words[0] {
	case "wait":
		s.runFor(event.Span(must(time.ParseDuration(words[1]))))
	case "pair":
		s.addPair(words[1], words[2], parseArgs(words[3:]))
	case "destroy":
		err = s.objects[words[1]].Destroy()
	default:
		err = s.act(s.qps[words[0]], words[1], words[2:])
	}
	if err != nil {
		s.printf("%s: %v", strings.Join(words[:2], " "), err)
	}
}

func (s *script) act(q *actor, command string, words []string) error {
	given := parseArgs(words)
	switch command {
	case "recv":
		s.postRecv(q, given)
	case "to": // a state, with "notify" for the event of SQD
		return q.goTo(parseState(words[0]), given.has("notify"))
	case "connect":
		applyAttrs(&q.attr, given)
		q.aim(q.peer.end)
		q.raise(adapter.ReadyToSend)
	case "query":
		attr := q.qp.Query()
		s.printf("%s: %v draining=%v send-psn=%d recv-psn=%d", q.name, attr.State, attr.Draining, attr.SendPSN, attr.RecvPSN)
	case "arm":
		q.cq.Arm(given.has("solicited"))
	case "limit":
		q.host.srq.SetLimit(number(words[0]))
	case "mr", "mw": // and a name for it
		return s.register(q, command, words[0], given)
	case "put": // a text at an address
		for i, b := range []byte(words[1]) {
			q.host.memory.bytes[adapter.Addr(number(words[0])+i)] = b
		}
	case "get": // an address and a length
		s.printf("%s: memory %q", q.name, q.host.memory.text(number(words[0]), number(words[1])))
	case "unmap":
		q.host.memory.err = fmt.Errorf("not mapped")
	case "exit":
		q.host.memory.err = adapter.ErrOwnerGone
	case "loses", "repeats": // the packets that are these many from now to reach it
		port := q.port().Endpoint.(*faultyPort)
		for _, n := range words {
			port.faults[port.count+number(n)] = command
		}
	default:
		return s.postSend(q, command, given)
	}
	return nil
}

func (q *actor) goTo(state adapter.QPState, notify bool) error {
	var mask adapter.AttrMask
	if q.attr.NotifyDrained = notify; notify {
		mask = adapter.AttrNotifyDrained
	}
	if state == adapter.Init {
		mask = requiredAttrs[q.service][state]
	}
	return q.move(state, mask)
}

func (s *script) register(q *actor, kind, name string, given args) error {
	pd := q.pd
	if given.has("foreign") {
		pd = must(q.AllocPD())
	}
	if kind == "mw" {
		mw, err := pd.AllocMW(adapter.WindowType(given.number("type", 1)))
		if err == nil {
			s.objects[name], s.keys[name] = mw, mw.RKey()
		}
		return err
	}
	addr := given.number("at", 0)
	mr, err := pd.RegisterMR(adapter.Region{
		Memory: q.host.memory, Addr: adapter.Addr(addr), IOVA: wire.VA(given.number("iova", addr)),
		Length: uint64(given.number("len", 1<<20)), Access: given.access(allRights),
	})
	if err == nil {
		s.objects[name], s.keys[name+".lkey"], s.keys[name+".rkey"] = mr, mr.LKey(), mr.RKey()
	}
	return err
}

// key finds the key that an argument names. "NAME+1" has the next tag.
func (s *script) key(given args, arg, otherwise string) wire.Key {
	if given.has(arg) {
		otherwise = given[arg]
	}
	name, add, changed := strings.Cut(otherwise, "+")
	key := s.keys[name]
	if changed {
		key = key&^0xff | (key+wire.Key(number(add)))&0xff
	}
	return key
}

// sges makes one SGE for each length in "len=4+4", 0x100 bytes apart.
func (s *script) sges(q *actor, given args) (sges []adapter.SGE) {
	lengths, addr := "8", given.number("at", 0)
	if given.has("len") {
		lengths = given["len"]
	}
	for length := range strings.SplitSeq(lengths, "+") {
		sges = append(sges, adapter.SGE{Addr: wire.VA(addr), Length: uint32(number(length)), Key: s.key(given, "lkey", q.name+".lkey")})
		addr += 0x100
	}
	return sges
}

func (s *script) postRecv(q *actor, given args) {
	for range given.number("n", 1) {
		q.lastID++
		w := adapter.RecvWR{ID: q.lastID, SGEs: s.sges(q, given), Malformed: given.has("malformed")}
		if given.has("srq") {
			q.host.shared.Post(&w)
		} else {
			q.postRecv(&w)
		}
	}
}

var opNames = map[string]adapter.Op{
	"send": adapter.OpSend, "send-imm": adapter.OpSendImm, "send-invalidate": adapter.OpSendInvalidate,
	"write": adapter.OpWrite, "write-imm": adapter.OpWriteImm, "read": adapter.OpRead,
	"compare-swap": adapter.OpCompareSwap, "fetch-add": adapter.OpFetchAdd, "atomic-write": adapter.OpAtomicWrite,
	"bind": adapter.OpBind, "invalidate": adapter.OpLocalInvalidate, "op-99": 99,
}

func (s *script) postSend(q *actor, name string, given args) error {
	op, ok := opNames[name]
	if !ok {
		panic("there is no command " + name)
	}
	w := adapter.SendWR{
		ID: q.lastID + 1, Op: op, Flags: adapter.Signaled, SGEs: s.sges(q, given), Data: []byte(given["inline"]),
		RKey: s.key(given, "rkey", q.peer.name+".rkey"), Imm: 7, Malformed: given.has("malformed"),
	}
	set(given, "to", &w.RemoteAddr)
	set(given, "operand", &w.Operand)
	set(given, "compare", &w.Compare)
	for word, flag := range map[string]adapter.SendFlags{
		"unsignaled": adapter.Signaled, "fence": adapter.Fence, "solicited": adapter.Solicited, "inline": adapter.Inline,
	} {
		if given.has(word) {
			w.Flags ^= flag
		}
	}
	if sge := w.SGEs[0]; op == adapter.OpBind {
		w.Bind = adapter.Binding{
			Window: s.key(given, "window", given["rkey"]), Region: sge.Key,
			Addr: sge.Addr, Length: uint64(sge.Length), Access: given.access(remoteRights),
		}
	}
	if op == adapter.OpBind || op == adapter.OpLocalInvalidate {
		w.SGEs = nil
	}
	if q.service == wire.UD && !given.has("no-ah") {
		attr := q.attr
		applyAttrs(&attr, given)
		w.AH, w.RemoteQPN, w.RemoteQKey = must(q.pd.CreateAH(attr.AV)), attr.DestQPN, attr.QKey
		s.objects["ah"] = w.AH
	}
	err := q.post(&w)
	if err == nil {
		q.lastID++
	}
	return err
}
