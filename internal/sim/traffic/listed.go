package traffic

import (
	"fmt"
	"math/rand/v2"

	"github.com/ibfab/ibfab/internal/param"
)

// listed is the traffic of a file, flow by flow.
type listed struct {
	name, format string
	nodes        int // how many ranks it needs
	flows        []Flow
	triggers     []Trigger
}

func (l *listed) add(f Flow) {
	l.flows = append(l.flows, f)
	l.nodes = max(l.nodes, int(f.From)+1, int(f.To)+1)
}

func (l *listed) plan(job Job) (Description, plan, error) {
	if l.nodes > job.Ranks {
		return Description{}, plan{}, fmt.Errorf("%s: it is for %d nodes, and the job has %d adapters; use a fabric of at least %[2]d, such as -f fattree:hosts=%[2]d",
			l.name, l.nodes, job.Ranks)
	}
	d := Description{l.name, param.Values{{Key: "format", Text: l.format, Meaning: "the kind of file"}}}
	return d, plan{float64(len(l.flows)), func(w *Workload, _ *rand.Rand) {
		earlier := TriggerID(len(w.Triggers))
		w.Triggers = append(w.Triggers, l.triggers...)
		for _, f := range l.flows {
			for _, id := range [...]*TriggerID{&f.After, &f.Completed, &f.Delivered} {
				if *id != 0 {
					*id += earlier
				}
			}
			w.Flows = append(w.Flows, f)
		}
	}}, nil
}

// stuck plays the triggers through. It returns the first flow that never starts, or -1,
// and how often each trigger is set off. The order of completions changes neither.
func stuck(flows []Flow, triggers []Trigger) (flow int, setOff map[TriggerID]int) {
	var ready []int
	waiting := make([][]int, len(triggers)+1)
	for i, f := range flows {
		waiting[f.After] = append(waiting[f.After], i)
	}
	ready, waiting[0] = waiting[0], nil
	setOff = make(map[TriggerID]int, len(triggers))
	for i := 0; i < len(ready); i++ {
		f := flows[ready[i]]
		for _, id := range [...]TriggerID{f.Completed, f.Delivered} {
			if id == 0 {
				continue
			}
			setOff[id]++
			n := len(waiting[id])
			if t := triggers[id-1]; t.OneAtATime {
				n = min(n, 1)
			} else if setOff[id] < t.Count {
				n = 0
			}
			ready, waiting[id] = append(ready, waiting[id][:n]...), waiting[id][n:]
		}
	}
	flow = -1
	for _, left := range waiting {
		if len(left) > 0 && (flow < 0 || left[0] < flow) {
			flow = left[0]
		}
	}
	return flow, setOff
}
