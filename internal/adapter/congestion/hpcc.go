package congestion

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func init() { register("hpcc", newHPCC) }

// HPCC is Algorithm 1 of Li et al., SIGCOMM 2019. It keeps the bytes in flight
// at the busiest link just under what fills it, from that link's own report.
type hpccSettings struct {
	eta                  float64
	increase, lowestRate topology.Rate
	maxStage             int
	rtt                  event.Time
}

func newHPCC(p *param.Set, longest Path) Algorithm {
	s := &hpccSettings{
		eta:        p.Number("eta", 0.95, 0.01, 1, "the utilisation to aim for"),
		increase:   p.Rate("increase", longest.Rate/2500, "the additive increase"),
		maxStage:   p.Int("max-stage", 0, 0, 100, "the rounds of additive increase before a multiplicative one"),
		lowestRate: p.Rate("min-rate", 1e9, "the lowest rate"),
		rtt:        p.Time("base-rtt", longest.RTT, event.Nanosecond, "the time that turns a rate into a window"),
	}
	return Algorithm{Telemetry: true, AckEvery: 1, Start: func(path Path) Control {
		return &hpcc{hpccSettings: s, link: path.Rate, rate: path.Rate, reference: path.Rate, utilisation: 1}
	}}
}

type hpcc struct {
	*hpccSettings
	link, rate topology.Rate
	// reference is the rate that ACKs adjust. It moves once a round trip, or every ACK of a round would answer the same queue again.
	reference   topology.Rate
	roundLeft   wire.Bytes
	stage       int
	utilisation float64
	last        []wire.Hop
}

func (h *hpcc) Limit(event.Time) Limit {
	return Limit{Window: max(1, wire.Bytes(bytesIn(h.rtt, h.rate))), Rate: h.rate}
}

func (h *hpcc) Observe(f *Feedback) {
	h.roundLeft -= f.Bytes
	if len(f.Hops) == 0 {
		return
	}
	newRound := h.roundLeft < 0
	if len(h.last) == len(f.Hops) {
		h.measure(f.Hops)
		h.adjust(newRound)
	}
	if newRound {
		h.roundLeft = f.InFlight
	}
	h.last = append(h.last[:0], f.Hops...)
}

// measure folds the load of the busiest hop into the utilisation.
func (h *hpcc) measure(hops []wire.Hop) {
	var most float64
	var span event.Time
	for i, hop := range hops {
		last, link := h.last[i], topology.Rate(hop.BitsPerSecond)
		elapsed := event.Time(hop.Picoseconds - last.Picoseconds)
		if elapsed <= 0 {
			continue
		}
		load := float64(min(hop.Queued, last.Queued))/bytesIn(h.rtt, link) + float64(hop.Sent-last.Sent)/bytesIn(elapsed, link)
		if load > most {
			most, span = load, min(elapsed, h.rtt)
		}
	}
	h.utilisation += (most - h.utilisation) * float64(span) / float64(h.rtt)
}

func (h *hpcc) adjust(newRound bool) {
	rate, stage := float64(h.reference), h.stage+1
	if h.utilisation >= h.eta || h.stage >= h.maxStage {
		rate, stage = rate*h.eta/h.utilisation, 0
	}
	h.rate = max(h.lowestRate, topology.Rate(min(rate+float64(h.increase), float64(h.link))))
	if newRound {
		h.reference, h.stage = h.rate, stage
	}
}
