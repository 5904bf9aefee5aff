// Package fabric builds an engine from a description: it cables the network,
// puts adapters in the hosts, assigns LIDs and installs routes.
package fabric

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Seed decides everything random in a run: keys, QP numbers and faults.
type Seed [32]byte

// SeedOf expands a number that a user chose.
func SeedOf(n uint64) (s Seed) {
	binary.LittleEndian.PutUint64(s[:], n)
	return s
}

// Options say how a fabric runs.
type Options struct {
	Clock   *event.Clock
	Seed    Seed
	Routing Routing
	// Burst is the bytes that an adapter fetches at once, a multiple of 4,096. Zero means one packet.
	Burst int
}

// Fabric is a running fabric. It moves only when its clock is stepped.
type Fabric struct {
	Description *topology.Fabric
	Routes      *routing.Routes
	Net         *network.Network
	Hosts       []Host

	byName map[string]*Host
}

// New builds a fabric whose cabled ports are Active.
func New(desc *topology.Fabric, opts Options) (*Fabric, error) {
	if err := desc.Validate(); err != nil {
		return nil, err
	}
	desc, routes, err := opts.Routing.Apply(desc)
	if err != nil {
		return nil, err
	}
	f := &Fabric{
		Description: desc,
		Routes:      routes,
		Net:         network.New(desc, opts.Clock, rand.New(rand.NewChaCha8(opts.Seed))),
		Hosts:       make([]Host, len(desc.Hosts)),
		byName:      make(map[string]*Host, len(desc.Hosts)),
	}
	burst := cmp.Or(opts.Burst, adapter.MaxMTU.Bytes())
	// Routers and aggregation nodes get an adapter too, which has no QP and so drops what reaches it.
	adapters := make([]*adapter.Adapter, len(desc.Nodes))
	for id := range desc.Nodes {
		if node := &desc.Nodes[id]; node.Kind != topology.Switch {
			adapters[id] = adapter.New(f.Net, topology.NodeID(id), node, burst)
		}
	}
	for i, h := range desc.Hosts {
		f.Hosts[i] = Host{Name: h.Name, Index: i}
		f.byName[h.Name] = &f.Hosts[i]
		for n, id := range h.Adapters {
			name := cmp.Or(desc.Nodes[id].Device, fmt.Sprintf("ibfab%d", n))
			f.Hosts[i].Devices = append(f.Hosts[i].Devices, Device{Name: name, Adapter: adapters[id]})
		}
	}
	f.assignAddresses()
	f.configure(adapters)
	return f, nil
}

// configure installs directly what a subnet manager would set by MADs.
func (f *Fabric) configure(adapters []*adapter.Adapter) {
	lids := f.Routes.LIDs
	var manager wire.LID // as if the first switch were a managed one
	for id, table := range f.Routes.Tables {
		if sw := f.Net.Switch(topology.NodeID(id)); sw != nil {
			sw.Table, sw.Lanes = table, f.Routes.Lanes
			manager = cmp.Or(manager, lids.Of(topology.Port{Node: topology.NodeID(id)}))
		}
	}
	partitions := []wire.PKey{wire.DefaultPKey}
	for _, a := range adapters {
		for i := 0; a != nil && i < len(a.Ports); i++ {
			p := &a.Ports[i]
			if p.LID, p.PKeys = lids.Of(p.ID), partitions; p.LID != 0 {
				manager = cmp.Or(manager, p.LID)
				p.SMLID, p.LMC = manager, lids.LMC(p.ID)
			}
		}
	}
}
