//go:build linux

package uverbs

import (
	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/linux/abi"
	"github.com/ibfab/ibfab/internal/wire"
)

// membership is the command that attaches a QP to a multicast group, or detaches it.
func membership(change func(*adapter.QP, adapter.Group) error) command {
	return handler(func(c *Context, _ Caller, req *abi.Mcast) (none, error) {
		q, err := find[*qp](c, req.QPHandle)
		if err != nil {
			return none{}, err
		}
		return none{}, change(q.QP, adapter.Group{GID: req.GID, LID: wire.LID(req.MLID)})
	})
}
