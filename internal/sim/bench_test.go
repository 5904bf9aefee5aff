package sim_test

import (
	"fmt"
	"testing"

	"github.com/ibfab/ibfab/internal/sim"
	"github.com/ibfab/ibfab/topology"
)

// BenchmarkPermutation is the case that is compared with htsim, for profiling.
func BenchmarkPermutation(b *testing.B) {
	for _, radix := range []int{8, 16, 32} {
		for _, network := range sim.Networks() {
			b.Run(fmt.Sprintf("hosts=%d/%s", radix*radix*radix/4, network), func(b *testing.B) {
				desc, err := topology.Load(fmt.Sprint("fattree:tiers=3,speed=400G,latency=1us,switch-latency=0,radix=", radix))
				if err != nil {
					b.Fatal(err)
				}
				study := sim.Study{
					Fabrics: []sim.Fabric{{Description: desc}}, Networks: []string{network}, Adapter: "ideal",
					Traffic: []string{"permutation:size=2MB"}, Seeds: []uint64{1},
				}
				plans, err := study.Plans()
				if err != nil {
					b.Fatal(err)
				}
				var packets uint64
				for b.Loop() {
					r, err := plans[0].Run(nil)
					if err != nil {
						b.Fatal(err)
					}
					packets += r.DataPackets
				}
				b.ReportMetric(float64(packets)/b.Elapsed().Seconds(), "packets/s")
			})
		}
	}
}
