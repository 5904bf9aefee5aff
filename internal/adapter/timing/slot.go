package timing

import "github.com/ibfab/ibfab/topology"

// Slot is the PCIe interface of a generation of adapter.
type Slot struct {
	Adapter           string
	Generation, Lanes int
}

// SlotFor returns that of the generation that a speed of link came with, or for the oldest speeds ConnectX-3's.
func SlotFor(speed topology.Speed) (slot Slot, known bool) {
	switch {
	case speed <= topology.FDR:
		return Slot{"cx3", 3, 8}, true
	case speed == topology.EDR:
		return Slot{"cx5", 3, 16}, true
	}
	port := topology.Link{Speed: speed, Width: 4}.DataRate()
	for _, m := range models {
		if port <= m.port {
			return Slot{m.name, m.generation, 16}, true
		}
	}
	return Slot{}, false
}

// Cap returns the payload that the slot moves each way, in transactions of 256 bytes.
func (s Slot) Cap() topology.Rate {
	return bus{rate: laneRates[s.Generation] * float64(s.Lanes), payload: 256}.writes()
}
