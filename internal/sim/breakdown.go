package sim

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/adapter/timing"
	"github.com/ibfab/ibfab/internal/event"
)

// stopwatch holds when each stage of an adapter last ended.
type stopwatch [timing.Stages]event.Time

func watch(n *node) *stopwatch {
	var w stopwatch
	if n.Pipeline == nil {
		n.Pipeline = &timing.Pipeline{Profile: timing.Instant()}
	}
	n.Pipeline.Watch = func(s timing.Stage, t event.Time) { w[s] = t }
	return &w
}

// breakDown sends one message, and reads the adapters' stopwatches. It returns nil if the message does not arrive.
func breakDown(b *testbed, m message) *Breakdown {
	near, far := watch(&b.nodes[m.from]), watch(&b.nodes[m.to])
	c, err := b.connect(m.from, m.to, 0)
	if err != nil {
		return nil
	}
	var completed, received event.Time
	b.completed = func(c adapter.Completion) {
		if c.Op == adapter.CompletedRecv && c.Status == adapter.Success {
			received = b.clock.Now()
		} else if c.Status == adapter.Success {
			completed = b.clock.Now()
		}
	}
	b.post(&c.near, m, 0, adapter.Signaled)
	if b.runUntil(new(bool), float64(m.size)); completed == 0 {
		return nil
	}

	d := &Breakdown{Op: "write", Size: m.size, From: b.name(m.from), To: b.name(m.to), Completed: micros(completed)}
	var now event.Time
	stage := func(name string, end event.Time) {
		d.Stages = append(d.Stages, Stage{name, micros(now), micros(end - now)})
		now = end
	}
	stage("doorbell", near[timing.Doorbell])
	stage("WQE fetch", near[timing.WQEFetch])
	stage("QP context", near[timing.ContextFetch])
	stage("pipeline and key check", near[timing.SendPipeline])
	if m.op == adapter.OpRead {
		d.Op = "read"
		stage("request on the wire", far[timing.Wire])
		stage("far pipeline and key check", far[timing.ReceivePipeline])
		stage("DMA read", far[timing.DMARead])
		stage("wire", near[timing.Wire])
		stage("pipeline", near[timing.ReceivePipeline])
		stage("DMA write", near[timing.DMAWrite])
		d.Delivered = micros(now)
	} else {
		stage("DMA read", near[timing.DMARead])
		stage("wire", far[timing.Wire])
		stage("far pipeline and key check", far[timing.ReceivePipeline])
		if stage("DMA write", far[timing.DMAWrite]); m.op == adapter.OpSend {
			d.Op = "send"
			stage("receiver's CQE", received)
		}
		d.Delivered, now = micros(now), far[timing.ReceivePipeline]
		stage("ACK", near[timing.ReceivePipeline])
	}
	stage("CQE", completed)
	return d
}
