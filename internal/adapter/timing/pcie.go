package timing

import (
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// bus is a PCIe link.
type bus struct {
	rate              float64 // bits a second, after coding
	payload, readSize wire.Bytes
	tags              int
}

// laneRates are by generation: 8b/10b coding up to 2, then 128b/130b, and flits in 6.
var laneRates = [...]float64{1: 2.5e9 * 8 / 10, 5e9 * 8 / 10, 8e9 * 128 / 130, 16e9 * 128 / 130, 32e9 * 128 / 130, 64e9 * 242 / 256}

// tlpOverhead is the framing, header and CRC of each transaction.
const tlpOverhead = 24

func readBus(p *param.Set, generation int) bus {
	lane := laneRates[p.Int("pcie", generation, 1, len(laneRates)-1, "the PCIe generation")]
	return bus{
		rate:     lane * float64(p.Int("width", 16, 1, 32, "the PCIe lanes")),
		payload:  p.Bytes("max-payload", 256, 64, 4096, "the most that one PCIe transaction carries"),
		readSize: p.Bytes("read-size", 512, 64, 4096, "the most that one PCIe read asks for"),
		tags:     p.Int("read-tags", 256, 8, 1024, "the PCIe reads that may be outstanding"),
	}
}

func (b bus) inPiecesOf(n wire.Bytes) topology.Rate {
	return topology.Rate(b.rate * float64(n) / float64(n+tlpOverhead))
}

func (b bus) writes() topology.Rate { return b.inPiecesOf(b.payload) }

// reads are limited by the link, or by how much can be asked for in one round trip.
func (b bus) reads(roundTrip event.Time) topology.Rate {
	outstanding := 8 * float64(b.tags) * float64(b.readSize) * float64(event.Second) / float64(roundTrip)
	return min(b.inPiecesOf(min(b.payload, b.readSize)), topology.Rate(min(outstanding, b.rate)))
}
