package routing

import (
	"fmt"

	"github.com/ibfab/ibfab/topology"
)

// Options says how to route.
type Options struct {
	Engine Engine
	LMC    topology.LMC
}

// Engines returns the names that [Options] takes.
func Engines() []Engine { return []Engine{"auto", "minhop"} }

// Route gives a fabric its LIDs and forwarding tables.
func Route(f *topology.Fabric, o Options) (*Routes, error) {
	if o.Engine != "" && o.Engine != "auto" && o.Engine != "minhop" {
		return nil, fmt.Errorf("there is no routing engine %q; use auto or minhop", o.Engine)
	}
	lids, err := assignLIDs(f, o.LMC)
	if err != nil {
		return nil, err
	}
	return &Routes{Engine: "minhop", Why: "it takes shortest paths", LIDs: lids, Tables: MinHop(f, lids)}, nil
}

// Reroute returns the routes of a fabric that has lost links, with the same LIDs.
func Reroute(old *Routes, _, after *topology.Fabric) (*Routes, error) {
	return &Routes{Engine: "minhop", Why: old.Why, LIDs: old.LIDs, Tables: MinHop(after, old.LIDs)}, nil
}
