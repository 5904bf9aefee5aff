package agent

import (
	"fmt"
	"math"
	"time"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/topology"
)

// Plug is what the memory in a cable's plug says of it.
type Plug struct {
	Copper bool
	// Length is the description's, or else follows from the link's latency.
	Length topology.Length
	// Serial is the same at both ends.
	Serial string
}

// PlugOf returns the plug of a link of a fabric.
func PlugOf(desc *topology.Fabric, l *topology.Link) Plug {
	const copperReach, latencyPerMetre = 3, 5 * time.Nanosecond
	length := l.Length
	if length == 0 {
		length = topology.Length(l.Latency) / topology.Length(latencyPerMetre)
	}
	return Plug{length <= copperReach, length, fmt.Sprintf("%012X%02X", uint64(desc.Nodes[l.A.Node].GUID)&(1<<48-1), uint8(l.A.Num))}
}

// cableInfo reads page 0 of the plug, which is laid out as SFF-8636 has it.
func cableInfo(r request) mad.Status {
	const plugDevice = 0x50
	p, info := r.port(topology.PortNum(r.Modifier())), given[mad.CableInfo](r)
	var page [256]byte
	from, size := int(info.Address), int(info.Size)
	if p == nil || p.Link == nil || p.link.unplugged || info.Page != 0 || info.Device != plugDevice || size > len(info.Data) || from+size > len(page) {
		return mad.InvalidValue
	}

	const qsfp28, noConnector, passiveCopper = 0x11, 0x23, 0xa0
	plug := PlugOf(r.agents.plane.Description, p.Link)
	page[0], page[128], page[130] = qsfp28, qsfp28, noConnector
	if page[146] = byte(min(255, math.Ceil(float64(plug.Length)))); plug.Copper {
		page[147] = passiveCopper
	}
	copy(page[148:], fmt.Sprintf("%-16s", "ibfab"))
	copy(page[168:], fmt.Sprintf("%-16s", fmt.Sprintf("%dx%v", p.Link.Width, p.Link.Speed)))
	copy(page[196:], fmt.Sprintf("%-16s", plug.Serial))

	clear(info.Data[:])
	copy(info.Data[:], page[from:from+size])
	return reply(r, info)
}
