package network

import (
	"maps"
	"testing"

	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
)

// Each run is several windows long, so it ends only if drops return their credits.
func TestWhatSettingsRefuseReturnsItsCredits(t *testing.T) {
	const packets, full, limited = 100, wire.PKey(0x8012), wire.PKey(0x12)
	const sender, in, out = 0, 1, 2
	for name, c := range map[string]struct {
		at     int
		change func(*Settings)
		key    wire.PKey
		want   incident.Reason // or 0
	}{
		"nothing":                    {out, func(*Settings) {}, full, 0},
		"too few lanes":              {out, func(s *Settings) { s.Lanes = 1 }, full, incident.NoLane},
		"lane 15":                    {sender, func(s *Settings) { s.SLToVL[1] = 15 }, full, incident.NoLane},
		"a small MTU":                {out, func(s *Settings) { s.MTU-- }, full, incident.NeighbourMTU},
		"full to limited":            {out, func(s *Settings) { s.EnforceOutbound, s.PKeys = true, []wire.PKey{limited} }, full, 0},
		"limited to limited":         {out, func(s *Settings) { s.EnforceOutbound, s.PKeys = true, []wire.PKey{limited} }, limited, incident.OutboundPartition},
		"limited from a full member": {in, func(s *Settings) { s.EnforceInbound, s.PKeys = true, []wire.PKey{full} }, limited, 0},
		"full from a limited member": {in, func(s *Settings) { s.EnforceInbound, s.PKeys = true, []wire.PKey{limited} }, full, incident.InboundPartition},
		"an empty entry":             {in, func(s *Settings) { s.EnforceInbound, s.PKeys = true, []wire.PKey{0} }, 0, incident.InboundPartition},
	} {
		for _, to := range []wire.LID{2, wire.FirstMulticastLID} {
			r, s := newStar(ndr, ndr), Settings{Lanes: DataLanes, MTU: 5} // 4,096 bytes
			from := r.hosts[0]
			from.far.Groups = []PortSet{{0b110}}
			c.change(&s)
			[]*Port{sender: from.Port, in: from.peer, out: r.hosts[1].peer}[c.at].Configure(&s)
			for range packets {
				from.sendOne(wire.Packet{Opcode: wire.WriteMiddle, Len: 4096, DLID: to, SL: 1, PKey: c.key})
			}
			r.settle()
			drops, arrivals := map[incident.Reason]uint64{}, packets
			if c.want != 0 {
				drops[c.want], arrivals = packets, 0
			}
			if !maps.Equal(r.drops(), drops) || len(r.hosts[1].arrivals) != arrivals {
				t.Errorf("%s, to LID %#x: %d packets arrived, and the drops are %v", name, to, len(r.hosts[1].arrivals), r.drops())
			}
			r.wantAllReturned(t)
		}
	}
}
