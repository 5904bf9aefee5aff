package routing

import (
	"fmt"

	"github.com/ibfab/ibfab/topology"
)

// The engines.
const (
	Auto           Engine = "auto"
	Shortest       Engine = "minhop"
	UpDown         Engine = "updn"
	FatTree        Engine = "ftree"
	DimensionOrder Engine = "dor"
	Dragonfly      Engine = "dragonfly"
)

// Options says how to route.
type Options struct {
	Engine Engine // Auto if empty
	// LMC gives every adapter port 2ⁿ LIDs. If it is 0, a dump's ports keep theirs.
	LMC topology.LMC
}

// A plan is an engine's decision on which paths are allowed.
type plan struct {
	*graph  // oriented, if the engine needs that
	engine  Engine
	why     string
	rule    rule
	lanes   Lanes
	tier    []int32  // by vertex, in a tree
	order   []vertex // of up/down
	relieve bool     // whether to compare whole paths after filling the tables
	before  []level  // the loads before a fault
}

// A planner says why the fabric does not fit it, or makes a plan. Only then may it change the graph.
type planner func(*topology.Fabric, *graph) (*plan, error)

var planners = map[Engine]planner{
	Shortest:       planMinHop,
	UpDown:         planUpDown,
	FatTree:        planFatTree,
	DimensionOrder: planTorus,
	Dragonfly:      planDragonfly,
}

// Engines returns the names that [Options] takes.
func Engines() []Engine { return []Engine{Auto, Shortest, UpDown, FatTree, DimensionOrder, Dragonfly} }

// Route gives a fabric its LIDs and forwarding tables. Every engine joins all
// connected ports, and all but minhop are free of credit loops. An engine that
// does not fit the fabric returns an error; Auto always finds one that does.
func Route(f *topology.Fabric, o Options) (*Routes, error) {
	if o.Engine == "" {
		o.Engine = Auto
	}
	if o.Engine != Auto && planners[o.Engine] == nil {
		return nil, fmt.Errorf("there is no routing engine %q; use auto, minhop, updn, ftree, dor or dragonfly", o.Engine)
	}
	lids, err := assignLIDs(f, o.LMC)
	if err != nil {
		return nil, err
	}
	g := newGraph(f, lids)
	if o.Engine == Auto {
		return choose(f, g).routes(lids, nil), nil
	}
	p, err := planners[o.Engine](f, g)
	if err != nil {
		return nil, fmt.Errorf("engine %s does not fit this fabric: %w; use auto or updn", o.Engine, err)
	}
	p.engine, p.why = o.Engine, "it was asked for"
	return p.routes(lids, nil), nil
}

// choose tries the engine of the fabric's shape, and falls back on up/down.
func choose(f *topology.Fabric, g *graph) *plan {
	engine, misfit := FatTree, "the fabric is not a tree"
	switch f.Shape {
	case topology.Torus:
		engine, misfit = DimensionOrder, "dimension order does not fit this torus"
	case topology.Dragonfly:
		engine, misfit = Dragonfly, "the dragonfly engine does not fit this fabric"
	}
	p, err := planners[engine](f, g)
	if err != nil {
		p, engine = planOrder(g, upDownOrder(g)), UpDown
		p.why = fmt.Sprintf("%s (%v)", misfit, err)
	}
	p.engine = engine
	return p
}

func (p *plan) routes(lids *LIDs, old []Table) *Routes {
	return &Routes{Engine: p.engine, Why: p.why, LIDs: lids, Tables: p.tables(lids, old), Lanes: p.lanes, order: p.order}
}

// planMinHop allows every shortest path. Those can form credit loops where the switches form rings.
func planMinHop(_ *topology.Fabric, g *graph) (*plan, error) {
	return &plan{graph: g, relieve: true}, nil
}
