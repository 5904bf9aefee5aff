package routing

import "github.com/ibfab/ibfab/topology"

// MinHop returns the tables of the engine minhop, by NodeID.
func MinHop(f *topology.Fabric, lids *LIDs) []Table {
	return (&plan{graph: newGraph(f, lids)}).routes(f, lids, nil).Tables
}
