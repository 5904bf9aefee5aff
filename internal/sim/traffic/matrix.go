package traffic

import (
	"math"
	"slices"
	"strings"

	"github.com/ibfab/ibfab/internal/event"
)

// matrix reads one of htsim's connection matrices.
type matrix struct {
	listed
	numbers
	line int

	header    map[string]stated
	flowLines []int
	ids       map[int64]TriggerID
	mentions  []mention // one for each trigger
}

// stated is a number of the header.
type stated struct{ count, line int }

// mention is how the file names a trigger, and the lines on which it is first named and is defined.
type mention struct {
	id             int64
	named, defined int
}

const noFailures = "a file's failures are not read; remove them, and give each as --fault down:port=leaf0:5"

func beginsMatrix(word string) bool {
	return strings.Contains(word, "->") || slices.Contains([]string{"nodes", "connections", "triggers", "failures", "trigger"}, strings.ToLower(word))
}

func (f file) matrix() (Source, error) {
	m := &matrix{listed: listed{name: f.name, format: "htsim"}, header: map[string]stated{}, ids: map[int64]TriggerID{}}
	for line, words := range f.lines() {
		m.line = line
		if m.read(words); m.err != nil {
			return nil, f.errorf(line, "%w", m.err)
		}
	}
	for _, check := range []func(file) error{m.checkHeader, m.checkTriggers} {
		if err := check(f); err != nil {
			return nil, err
		}
	}
	l := m.listed // a copy, so that the reader's tables can be freed
	return &l, nil
}

func (m *matrix) read(words []string) {
	first := strings.ToLower(words[0])
	if from, to, ok := strings.Cut(first, "->"); ok {
		m.flow(from, to, words[1:])
		return
	}
	switch first {
	case "nodes":
		m.count(first, words, math.MaxInt32)
	case "connections", "triggers":
		m.count(first, words, MaxFlows)
	case "failures":
		if m.count(first, words, math.MaxInt32) > 0 {
			m.fail(noFailures)
		}
	case "failure":
		m.fail(noFailures)
	case "trigger":
		m.trigger(words[1:])
	case "tiers", "podsize":
		m.fail("this is one of htsim's topologies; give it with -f, and a .cm file as the traffic")
	default:
		m.fail(`%s is no line of a .cm file; write a flow as "0->1 start 0 size 4096", or begin a comment with #`, quote(words...))
	}
}

func (m *matrix) count(key string, words []string, most int64) int {
	if earlier, ok := m.header[key]; ok {
		m.fail("%s is on line %d too; keep one, or give each file with a --traffic of its own", words[0], earlier.line)
	}
	m.header[key] = stated{int(m.whole(words[0], strings.Join(words[1:], " "), 0, most)), m.line}
	return m.header[key].count
}

// attribute is a keyword of a line, and the word after it.
type attribute struct{ key, value string }

type attributes []attribute

func (a attributes) has(key string) bool {
	return slices.ContainsFunc(a, func(b attribute) bool { return b.key == key })
}

// attributes pairs keywords with their values. Those that are bare have none.
func (m *matrix) attributes(words, valued, bare []string) attributes {
	all := make(attributes, 0, len(valued))
	for len(words) > 0 {
		a := attribute{key: strings.ToLower(words[0])}
		words = words[1:]
		switch {
		case all.has(a.key):
			m.fail("%s is given twice; keep one", a.key)
		case slices.Contains(bare, a.key):
		case a.key == "msg":
			m.fail("messages that share a connection are not supported; remove msg, and each becomes a flow of its own")
		case !slices.Contains(valued, a.key):
			m.fail("%s is unknown here; use %s", quote(a.key), strings.Join(slices.Concat(valued, bare), ", "))
		case len(words) == 0:
			m.fail("%s has no value; add one, or copy the file again if it is cut short", a.key)
		default:
			a.value, words = words[0], words[1:]
		}
		if m.err != nil {
			return nil
		}
		all = append(all, a)
	}
	return all
}

func (m *matrix) flow(from, to string, words []string) {
	var f Flow
	f.From, f.To = m.ends(from, to)
	given := m.attributes(words, []string{"id", "start", "trigger", "size", "send_done_trigger", "recv_done_trigger", "prio"}, nil)
	for _, a := range given {
		switch a.key {
		case "id", "prio":
			m.whole(a.key, a.value, 0, math.MaxInt64)
		case "start":
			f.Start = m.start(a.value, event.Microsecond, "microseconds")
		case "size":
			f.Size = m.size(a.value)
		case "trigger":
			f.After = m.triggerID(a.value)
		case "send_done_trigger":
			f.Completed = m.triggerID(a.value)
		case "recv_done_trigger":
			f.Delivered = m.triggerID(a.value)
		}
	}
	switch {
	case !given.has("size"):
		m.fail(`the flow has no size; add one in bytes, as "size 4096"`)
	case given.has("start") == given.has("trigger"):
		m.fail(`a flow needs a start or a trigger, and not both; write "start 0" or "trigger 1"`)
	case len(m.flows) == MaxFlows:
		m.fail("there are more than %d flows; split them into several runs", MaxFlows)
	}
	m.add(f)
	m.flowLines = append(m.flowLines, m.line)
}

// triggerID numbers triggers as they are first named, since a file's ids may be sparse.
func (m *matrix) triggerID(text string) TriggerID {
	id := m.whole("the trigger's id", text, 1, math.MaxInt64)
	if m.ids[id] == 0 {
		if len(m.triggers) == MaxFlows {
			m.fail("there are more than %d triggers; split them into several runs", MaxFlows)
		}
		m.triggers = append(m.triggers, Trigger{})
		m.mentions = append(m.mentions, mention{id: id, named: m.line})
		m.ids[id] = TriggerID(len(m.triggers))
	}
	return m.ids[id]
}

func (m *matrix) trigger(words []string) {
	given := m.attributes(words, []string{"id", "count"}, []string{"oneshot", "multishot", "barrier"})
	t := Trigger{Count: 1, OneAtATime: given.has("multishot")}
	var id TriggerID
	kinds := 0
	for _, a := range given {
		switch a.key {
		case "id":
			id = m.triggerID(a.value)
		case "count":
			t.Count = int(m.whole("the count", a.value, 1, math.MaxInt32))
		default:
			kinds++
		}
	}
	switch {
	case id == 0 || kinds != 1 || given.has("barrier") != given.has("count"):
		m.fail(`a trigger needs an id and one kind; write "trigger id 1" and then "oneshot", "multishot" or "barrier count 2"`)
	case m.mentions[id-1].defined != 0:
		m.fail("trigger %d is defined on line %d too; keep one", m.mentions[id-1].id, m.mentions[id-1].defined)
	default:
		m.triggers[id-1], m.mentions[id-1].defined = t, m.line
	}
}

func (m *matrix) checkHeader(f file) error {
	defined := 0
	for _, t := range m.mentions {
		if t.defined != 0 {
			defined++
		}
	}
	for _, body := range []struct {
		key   string
		count int
	}{{"connections", len(m.flows)}, {"triggers", defined}} {
		if h, ok := m.header[body.key]; ok && h.count != body.count {
			return f.errorf(h.line, "the header counts %d %s, but the file has %d; correct it, or copy the file again if it is cut short", h.count, body.key, body.count)
		}
	}
	if len(m.flows) == 0 {
		return f.errorf(0, `there are no flows in it; write each as "0->1 start 0 size 4096"`)
	}
	if h, ok := m.header["nodes"]; ok {
		if i := slices.IndexFunc(m.flows, func(f Flow) bool { return int(max(f.From, f.To)) >= h.count }); i >= 0 {
			return f.errorf(m.flowLines[i], "there is no node %d, as line %d counts %d nodes; number them from 0, or raise Nodes",
				max(m.flows[i].From, m.flows[i].To), h.line, h.count)
		}
		m.nodes = h.count
	}
	return nil
}

func (m *matrix) checkTriggers(f file) error {
	for _, t := range m.mentions {
		if t.defined == 0 {
			return f.errorf(t.named, `trigger %d is not defined; add a line such as "trigger id %[1]d oneshot"`, t.id)
		}
	}
	i, setOff := stuck(m.flows, m.triggers)
	if i < 0 {
		return nil
	}
	after := m.flows[i].After
	t, needed := m.mentions[after-1], m.triggers[after-1].Count
	if m.triggers[after-1].OneAtATime {
		needed = setOff[after] + 1
	}
	return f.errorf(m.flowLines[i], "this flow can never start: trigger %d (line %d) gets %d of the %d completions that it needs; "+
		"give the flow a start, or have flows that do start set the trigger off", t.id, t.defined, setOff[after], needed)
}
