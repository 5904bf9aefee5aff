package cli

import (
	"os"
	"runtime/debug"

	"github.com/ibfab/ibfab/internal/sim"
)

// tuneHeap suits Go's heap to simulation, which makes little garbage and reaches all over what it keeps.
func tuneHeap(plans []*sim.Plan) {
	const bytesPerRank, mostHuge = 64 << 10, 2 << 30
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	ranks := 0
	for _, p := range plans {
		ranks = max(ranks, p.Describe().Ranks)
	}
	if ranks >= 512 {
		useHugePages(min(int64(ranks)*bytesPerRank, mostHuge))
	}
}
