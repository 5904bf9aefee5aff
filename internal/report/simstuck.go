package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ibfab/ibfab/internal/sim"
)

func stuck(runs []*sim.Run) []*sim.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *sim.Run) bool { return r.Stuck == nil })
}

// stuckRuns explains the first run of each series that did not finish.
func (p *simPage) stuckRuns() {
	for _, series := range p.series {
		runs := stuck(series)
		if len(runs) == 0 {
			continue
		}
		r, with := runs[0], ""
		if len(series) > 1 {
			with = fmt.Sprint(" with seed ", r.Seed)
		}
		p.line("")
		p.sentence("", fmt.Sprintf("%s did not finish%s: %s.", p.name(r), with, r.Stuck.Cause))
		p.stuckFlows(r.Stuck)
		p.fullBuffers(r.Stuck)
		p.otherSeeds(runs[1:])
	}
}

func (p *simPage) stuckFlows(s *sim.Stuck) {
	p.line("  %s did not complete:", count(s.Count, "flow", "flows"))
	var rows [][]string
	for _, f := range s.Flows[:min(fewItems, len(s.Flows))] {
		rows = append(rows, []string{fmt.Sprint("  flow ", f.ID), f.From + " -> " + f.To, f.Status})
	}
	p.firstOf(rows, s.Count)
}

func (p *simPage) fullBuffers(s *sim.Stuck) {
	switch {
	case len(s.Buffers) == 0:
		return
	case s.Cycle:
		p.line("  Each of these buffers waits for the next, and the last for the first:")
	default:
		p.line("  Each of these buffers waits for the next, and the last for %s:", s.Buffers[len(s.Buffers)-1].To)
	}
	var rows [][]string
	for _, b := range s.Buffers[:min(manyItems, len(s.Buffers))] {
		rows = append(rows, []string{"  " + b.From + " -> " + b.To, fmt.Sprint("lane ", b.Lane), kibibytes(b.Queued) + " KiB waiting"})
	}
	p.firstOf(rows, len(s.Buffers))
}

// firstOf adds the first rows of a list of n.
func (p *simPage) firstOf(rows [][]string, n int) {
	if len(rows) > 0 {
		p.table(rows)
	}
	if n > len(rows) {
		p.line("    and %s more", number(n-len(rows)))
	}
}

func (p *simPage) otherSeeds(runs []*sim.Run) {
	if len(runs) == 0 {
		return
	}
	var seeds []string
	for _, r := range runs[:min(fewItems, len(runs))] {
		seeds = append(seeds, fmt.Sprint(r.Seed))
	}
	if len(runs) > len(seeds) {
		seeds = append(seeds, "...")
	}
	p.line("  Nor did it with %s: %s", count(len(runs), "other seed", "other seeds"), strings.Join(seeds, ", "))
}
