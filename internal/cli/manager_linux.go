package cli

import (
	"fmt"

	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/internal/mgmt/sm"
	"github.com/ibfab/ibfab/internal/param"
)

// The choices of --sm.
const (
	builtinManager = "builtin"
	noManager      = "none"
)

// readManagement reads --sm.
func readManagement(spec string) (m fabric.Management, err error) {
	p := param.Parse(spec)
	switch p.Name {
	case noManager:
		m.None = true
	case builtinManager:
		m.Options = sm.ReadOptions(p)
		ways := []string{string(fabric.ByMADs), string(fabric.Directly)}
		m.BringUp = fabric.BringUp(p.Choice("bring-up", "", ways, "how the fabric is first set up"))
	default:
		return m, fmt.Errorf("--sm %q is unknown; use none, builtin, or builtin with options, as in builtin:priority=3", spec)
	}
	if err := p.Done(); err != nil {
		return m, fmt.Errorf("--sm %w", err)
	}
	return m, nil
}
