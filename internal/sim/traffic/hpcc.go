package traffic

import (
	"math"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
)

// hpcc reads a count and that many flows. As in HPCC's simulator, whatever follows them is not read.
func (f file) hpcc() (Source, error) {
	l := &listed{name: f.name, format: "hpcc"}
	count, countLine, earliest := 0, 0, param.MaxTime
	for line, words := range f.lines() {
		var n numbers
		switch {
		case countLine == 0:
			count, countLine = int(n.whole("the number of flows", words[0], 1, MaxFlows)), line
		case len(words) != 6:
			n.fail(`%s is not flow %d of %d; write it as "src dst pg dport size start_seconds", or correct the count on line %d`,
				quote(words...), len(l.flows)+1, count, countLine)
		default:
			var flow Flow
			flow.From, flow.To = n.ends(words[0], words[1])
			n.whole("the priority group", words[2], 0, math.MaxUint32)
			n.whole("the port", words[3], 0, math.MaxUint32)
			flow.Size, flow.Start = n.size(words[4]), n.start(words[5], event.Second, "seconds")
			earliest = min(earliest, flow.Start)
			l.add(flow)
		}
		if n.err != nil {
			return nil, f.errorf(line, "%w", n.err)
		}
		if len(l.flows) == count {
			for i := range l.flows {
				l.flows[i].Start -= earliest // HPCC's generator begins at 2 s.
			}
			return l, nil
		}
	}
	return nil, f.errorf(countLine, "the count is %d, but the file has %d flows; correct it, or copy the file again if it is cut short", count, len(l.flows))
}
