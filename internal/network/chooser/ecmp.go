package chooser

import (
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/topology"
)

func init() {
	register("ecmp", Kind{New: func(*param.Set) network.Chooser { return ecmp{} }})
}

// ecmp hashes a flow to a port, whatever else uses that port.
type ecmp struct{}

func (ecmp) Oblivious() bool { return true }

func (ecmp) Choose(s *network.Switch, pkt *network.Packet, ports []topology.PortNum) topology.PortNum {
	return ports[s.Flow(pkt).Among(len(ports))]
}
