package topology

import (
	"fmt"
	"hash/crc32"
	"slices"
)

// standInGUIDs are for nodes with no GUID of their own. Like those of presets, they are locally administered.
const standInGUIDs GUID = 0x021bfb_00000000_00

// settleGUIDs leaves every node and port with a GUID of its own.
func (s *survey) settleGUIDs() {
	given := make(map[GUID]bool, len(s.nodes)) // by block
	for _, n := range s.nodes {
		given[n.GUID>>8] = true
		for _, a := range n.Addresses {
			given[a.GUID>>8] = true
		}
	}
	// A stand-in comes from the node's name, so that it outlasts changes elsewhere in the file.
	tries := make(map[string]int)
	standIn := func(n *sighting) GUID {
		name := n.Description
		if n.naming != nil {
			name = n.naming.name
		}
		for {
			tries[name]++
			guid := standInGUIDs | GUID(crc32.ChecksumIEEE(fmt.Append(nil, name, " ", tries[name])))<<8
			if !given[guid>>8] {
				given[guid>>8] = true
				return guid
			}
		}
	}
	nodes, ports := make(map[GUID]*sighting, len(s.nodes)), make(map[GUID]*sighting, len(s.nodes))
	for _, n := range s.nodes {
		n.Ports = max(n.Ports, 1)
		rival := nodes[n.GUID]
		if rival != nil || n.GUID == 0 {
			fresh := standIn(n)
			if rival != nil {
				s.noteDuplicate(n, rival, n.GUID, fresh)
			}
			n.GUID = fresh
			for i := range n.Addresses {
				if ports[n.Addresses[i].GUID] != nil {
					n.Addresses[i].GUID = 0
				}
			}
		}
		nodes[n.GUID] = n
		claimed := n.claimedAddresses()
		for i, a := range claimed {
			guid := n.PortGUID(a.Port)
			if rival := ports[guid]; rival != nil {
				claimed[i].GUID, n.Addresses = standIn(n), claimed
				if a.GUID != 0 {
					s.noteDuplicate(n, rival, guid, claimed[i].GUID)
				}
				guid = claimed[i].GUID
			}
			ports[guid] = n
		}
	}
	// A port that the dump passes over must not be guessed to have the GUID of one that it lists.
	for _, n := range s.nodes {
		if n.Kind == Switch || len(n.Addresses) == 0 {
			continue
		}
		for p := PortNum(1); p <= n.Ports; p++ {
			if i := int(p) - 1; i == len(n.Addresses) || n.Addresses[i].Port != p {
				listed := n.Addresses[0]
				guid := n.PortGUID(listed.Port) + GUID(p) - GUID(listed.Port)
				if ports[guid] != nil || guid == 0 {
					guid = standIn(n)
				}
				ports[guid], n.Addresses = n, slices.Insert(n.Addresses, i, Address{Port: p, GUID: guid})
			}
		}
	}
}

func (s *survey) noteDuplicate(n, rival *sighting, guid, fresh GUID) {
	s.notef(DuplicateGUID, n.line, "%s has the GUID %v, as has %s on line %d; %v stands in for it here; burn a new GUID into one of them",
		quote(n.Description), guid, quote(rival.Description), rival.line, fresh)
}
