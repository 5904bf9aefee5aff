// Package chooser holds the ways in which switches choose among equal paths, one a file.
package chooser

import (
	"maps"
	"slices"

	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/param"
)

// Static is the name for having no chooser: the forwarding tables decide.
const Static = "static"

// Kind is a way of choosing.
type Kind struct {
	// Reorders says that it spreads a flow's packets, so adapters should place them out of order.
	Reorders bool
	// New reads the parameters, and returns the chooser of one network.
	New func(*param.Set) network.Chooser
}

var kinds = map[string]Kind{Static: {New: func(*param.Set) network.Chooser { return nil }}}

// register is called from the init function of each chooser's file.
func register(name string, k Kind) { kinds[name] = k }

// Names returns the choosers, in order.
func Names() []string { return slices.Sorted(maps.Keys(kinds)) }

// Named returns the chooser that has one of [Names].
func Named(name string) Kind { return kinds[name] }
