package chooser

import (
	"slices"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/topology"
)

func init() {
	register("weighted", Kind{New: func(p *param.Set) network.Chooser {
		return &weighted{
			gap:      p.Time("flowlet", 100*event.Microsecond, 0, "the silence after which a flow may move to another port"),
			flowlets: map[network.Hash]*flowlet{},
		}
	}})
}

// weighted is ECMP that draws a new flow's port with a weight inverse to the
// port's backlog. A flow stays until it has been silent for so long that moving reorders nothing.
type weighted struct {
	gap      event.Time
	flowlets map[network.Hash]*flowlet
}

type flowlet struct {
	port topology.PortNum
	seen event.Time
}

func (w *weighted) Choose(s *network.Switch, pkt *network.Packet, ports []topology.PortNum) topology.PortNum {
	now, f := s.Network().Clock.Now(), w.flowlets[s.Flow(pkt)]
	if f == nil {
		f = new(flowlet)
		w.flowlets[s.Flow(pkt)] = f
	}
	if now-f.seen > w.gap || !slices.Contains(ports, f.port) {
		total := 0.0
		for _, num := range ports {
			weight := 1 / float64(event.Nanosecond+s.Backlog(num, pkt.VL))
			if total += weight; s.Network().Rand.Float64()*total <= weight {
				f.port = num
			}
		}
	}
	f.seen = now
	return f.port
}
