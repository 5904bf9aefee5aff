package routing

import (
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Engine names a way of routing.
type Engine string

// Routes is all that a subnet manager decides about where packets go.
type Routes struct {
	Engine Engine
	// Why says in a clause why these routes were assumed, such as "the fabric is a tree of 3 tiers".
	Why  string
	LIDs *LIDs
	// Tables is indexed by NodeID, and is nil for what is not a switch.
	Tables []Table
	// Lanes is nil if the routes need only one lane.
	Lanes Lanes

	order []vertex // of up/down, for Reroute to keep
}

// Table is a switch's linear forwarding table: the port to leave by, indexed
// by destination LID. Port 0 is the switch itself.
type Table []topology.PortNum

// NoRoute is the entry of a LID that the switch cannot reach.
const NoRoute topology.PortNum = 255

// Lanes keeps routes free of credit loops by spreading them over virtual lanes,
// with the means that InfiniBand has: a service level for each path, and a map in each switch.
type Lanes interface {
	// Count returns how many lanes are used.
	Count() int
	// SL returns the service level of the paths from the end ports on one switch to those on another.
	SL(from, to topology.NodeID) wire.SL
	// VL returns the lane by which a packet leaves a switch. It enters the fabric on lane 0.
	VL(sw topology.NodeID, in, out topology.PortNum, sl wire.SL) wire.VL
}
