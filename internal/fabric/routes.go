package fabric

import (
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

// Routing says where a fabric's routes come from. It is plain data, and its zero value lets routing choose.
type Routing struct {
	routing.Options
	// Given, if set, has a real cluster's tables, for the LIDs that [routing.AssignLIDs] gives.
	Given *GivenTables
	// Without names ports and switches that fail once the fabric has been routed.
	Without []string
}

// GivenTables are routes that were read rather than computed.
type GivenTables struct {
	Engine routing.Engine
	Why    string
	Tables []routing.Table
}

// Intact returns the routes of a fabric before anything fails.
func (r Routing) Intact(desc *topology.Fabric) (*routing.Routes, error) {
	if r.Given == nil {
		return routing.Route(desc, r.Options)
	}
	lids, err := routing.AssignLIDs(desc)
	return &routing.Routes{Engine: r.Given.Engine, Why: r.Given.Why, LIDs: lids, Tables: r.Given.Tables}, err
}

// Apply returns what is left of a fabric after the failures, and its routes once they have been repaired.
func (r Routing) Apply(desc *topology.Fabric) (*topology.Fabric, *routing.Routes, error) {
	if len(r.Without) == 0 {
		routes, err := r.Intact(desc)
		return desc, routes, err
	}
	left, err := desc.Without(r.Without...)
	if err != nil {
		return nil, nil, err
	}
	routes, err := r.Intact(desc)
	if err == nil {
		routes, err = routing.Reroute(routes, desc, left)
	}
	return left, routes, err
}
