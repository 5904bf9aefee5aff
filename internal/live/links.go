package live

import (
	"errors"
	"fmt"
	"time"

	"github.com/ibfab/ibfab/internal/fabric"
	"github.com/ibfab/ibfab/topology"
)

// sweepLimit ends the wait for a manager that something keeps sweeping.
const sweepLimit = time.Minute

// SetCables changes the cables of some links, from [fabric.Fabric.FindLinks], and returns once that is in effect:
// the links have dropped or trained, and the built-in manager, if it is master, has rerouted and activated them.
// The caller must not hold the lock. After [ErrUnsettled] the cables have changed, and after a refusal none has.
func (e *Engine) SetCables(links []*topology.Link, change fabric.CableChange) error {
	e.Lock()
	defer e.Unlock()
	if err := e.ChangeCables(links, change); err != nil {
		return err
	}
	err := e.await(sweepLimit, e.Settling())
	if errors.Is(err, ErrUnsettled) {
		return fmt.Errorf("the cables have changed, but %w after %v; look for what keeps it sweeping, such as a link that flaps", err, sweepLimit)
	}
	return err
}
