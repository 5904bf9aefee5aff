package sim

import (
	"fmt"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter/timing"
)

func TestBreakdownAgreesWithPerftest(t *testing.T) {
	for _, adapter := range append(timing.Names(), "cx7:memory=gpu,gpudirect=off") {
		for _, network := range Networks() {
			for _, op := range []string{"write", "send", "read"} {
				for _, size := range []int{2, 4096, 1 << 16} {
					s := setup{network: network, adapter: adapter, traffic: fmt.Sprintf("%s_lat:to=7,iters=3,size=%d", op, size), breakdown: true}
					t.Run(adapter+"/"+network+"/"+s.traffic, func(t *testing.T) {
						r := s.finish(t)
						d := r.Breakdown
						want := d.Delivered
						if op == "read" {
							want = d.Completed
						}
						// In a ping-pong the answer may wait for the ACK of what it answers.
						near(t, "the latency", r.Perftest.Latency[0].Min, want, 0.005)
						checkStages(t, d)
					})
				}
			}
		}
	}
}

// checkStages requires stages that follow each other up to the delivery, and from the ACK to the completion.
func checkStages(t *testing.T, d *Breakdown) {
	var now Micros
	for _, s := range d.Stages {
		if s.Name == "ACK" {
			near(t, "the time before the ACK", now, d.Delivered, 1e-9)
			now = s.Start
		}
		near(t, "the start of "+s.Name, s.Start, now, 1e-9)
		if now += s.Duration; s.Duration < 0 {
			t.Errorf("%+v", s)
		}
	}
	near(t, "the end of the last stage", now, d.Completed, 1e-9)
}

func TestBreakdownOfAFlow(t *testing.T) {
	r := setup{adapter: "cx7", traffic: "flow:size=100K", breakdown: true}.finish(t)
	near(t, "the completion", r.Breakdown.Completed, r.FCT.Max, 1e-9)
	checkStages(t, r.Breakdown)
}
