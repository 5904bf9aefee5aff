package sim

import "testing"

// Until there are new routes, a quarter of the entropies lead to the dead link in each direction.
func TestReceiverCreditsGetRoundADeadPath(t *testing.T) {
	for seed := range uint64(4) {
		setup{
			fabric: "fattree:hosts=32,radix=8", network: "ue:credits=on", traffic: "permutation:size=1MB",
			faults: "down:port=leaf0:5,at=5us", seed: seed + 1,
		}.finish(t)
	}
}
