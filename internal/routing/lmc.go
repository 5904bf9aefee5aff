package routing

import (
	"math/bits"

	"github.com/ibfab/ibfab/topology"
)

// LMC returns [LIDs.Count] as a port holds it.
func (l *LIDs) LMC(p topology.Port) topology.LMC {
	return topology.LMC(bits.Len(uint(max(1, l.Count(p)))) - 1)
}
