package agent

import (
	"slices"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// The sizes of a switch's tables.
const (
	linearCap    = int(wire.FirstMulticastLID)
	multicastCap = 4096
)

type switchState struct {
	*network.Switch
	// linear has the entries above the top too. It is nil while the switch has only a table that was installed directly.
	linear          routing.Table
	portStateChange bool
	lifetime        wire.Lifetime
	laneMaps        *laneMaps // made on the first Set
	congestion      mad.SwitchCongestion
}

func newSwitchState(sw *network.Switch) *switchState {
	// Links have come up since it was switched on, unless a manager has been and gone.
	return &switchState{Switch: sw, portStateChange: sw.Table == nil}
}

// grow makes the linear table the switch's own, with at least n entries.
func (s *switchState) grow(n int) {
	if s.linear == nil {
		s.linear = append(routing.Table{}, s.Table...)
	}
	if more := n - len(s.linear); more > 0 {
		s.linear = append(s.linear, slices.Repeat(routing.Table{routing.NoRoute}, more)...)
	}
	s.Table = s.linear[:len(s.Table)]
}

func switchInfo(r request) mad.Status {
	s, status := r.sw, mad.OK
	if r.set {
		if info := given[mad.SwitchInfo](r); int(info.LinearTop) >= linearCap {
			status = mad.InvalidValue
		} else {
			s.set(&info)
		}
	}
	reply(r, mad.SwitchInfo{
		LinearCap: uint16(linearCap), MulticastCap: multicastCap, LinearTop: wire.LID(max(0, len(s.Table)-1)),
		Lifetime: s.lifetime, PortStateChange: s.portStateChange, OptimizedSLToVL: 1,
		PartitionCap: adapter.PKeyTableLen, EnforcesInbound: true, EnforcesOutbound: true,
	})
	return status
}

func (s *switchState) set(info *mad.SwitchInfo) {
	if n := int(info.LinearTop) + 1; n != len(s.Table) {
		s.grow(n)
		s.Table = s.linear[:n]
	}
	s.lifetime, s.portStateChange = info.Lifetime, s.portStateChange && !info.PortStateChange
}

func linearTable(r request) mad.Status {
	const size = len(mad.LinearBlock{})
	s, from := r.sw, int(r.Modifier()&0xffff)*size
	if from >= linearCap {
		return mad.InvalidValue
	}
	if r.set {
		block := given[mad.LinearBlock](r)
		s.grow(from + size)
		copy(s.linear[from:], block[:])
		return mad.OK
	}
	var block mad.LinearBlock
	table := s.linear
	if table == nil {
		table = s.Table
	}
	for i := copy(block[:], table[min(from, len(table)):]); i < size; i++ {
		block[i] = routing.NoRoute
	}
	return reply(r, block)
}

func multicastTable(r request) mad.Status {
	var block mad.MulticastBlock
	index, position := r.Modifier().MulticastPart()
	s, from := r.sw, index*len(block)
	if from >= multicastCap || position > int(r.Ports)/16 {
		return mad.InvalidValue
	}
	if r.set {
		var all network.PortSet
		for num := range int(r.Ports) + 1 {
			all.Add(topology.PortNum(num))
		}
		s.Groups = append(s.Groups, make([]network.PortSet, max(0, from+len(block)-len(s.Groups)))...)
		for i, mask := range given[mad.MulticastBlock](r) {
			s.Groups[from+i][position] = mask & all[position]
		}
	}
	for i := 0; i < len(block) && from+i < len(s.Groups); i++ {
		block[i] = s.Groups[from+i][position]
	}
	return reply(r, block)
}
