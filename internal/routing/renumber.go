package routing

import (
	"slices"

	"github.com/ibfab/ibfab/topology"
)

// Renumber returns the same routes for other LIDs: those that [AssignLIDs] gives
// f, which is the routes' fabric with other addresses. A port that has more LIDs than before repeats its paths.
func Renumber(old *Routes, f *topology.Fabric) (*Routes, error) {
	lids, err := AssignLIDs(f)
	if err != nil {
		return nil, err
	}
	was := make([]int, int(lids.last)+1) // by new LID
	for i, b := range lids.blocks {
		for k, before := 0, old.LIDs.blocks[i]; k < b.count() && before.count() > 0; k++ {
			was[int(b.base)+k] = int(before.base) + k%before.count()
		}
	}
	routes := *old
	routes.LIDs, routes.Tables = lids, make([]Table, len(old.Tables))
	for id, table := range old.Tables {
		if table == nil {
			continue
		}
		routes.Tables[id] = slices.Repeat(Table{NoRoute}, len(was))
		for lid, from := range was {
			if from > 0 && from < len(table) {
				routes.Tables[id][lid] = table[from]
			}
		}
	}
	return &routes, nil
}
