package sm

import (
	"maps"
	"slices"

	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
)

// Member is an end port in a multicast group.
type Member struct {
	Port *Port
	// SendsOnly keeps the group's packets from it.
	SendsOnly bool
}

type groups struct {
	members map[wire.LID][]Member
	changed map[wire.LID]bool // since they were last routed
}

// SetGroup has a multicast LID routed to its members, of which there may be none. [Manager.WhenReady] tells when it is.
func (m *Manager) SetGroup(lid wire.LID, members []Member) {
	g := &m.groups
	if g.members == nil {
		*g = groups{map[wire.LID][]Member{}, map[wire.LID]bool{}}
	}
	if g.members[lid], g.changed[lid] = members, true; len(members) == 0 {
		delete(g.members, lid)
	}
	m.request(membership)
}

// routeGroups gives each group a tree, and sends the switches the parts of their tables that differ.
func (m *Manager) routeGroups() {
	g := &m.groups
	if m.scope > membership { // Links may have changed.
		for lid := range g.members {
			g.changed[lid] = true
		}
	}
	if len(g.changed) == 0 {
		return
	}
	lids, roots := slices.Sorted(maps.Keys(g.changed)), m.roots()
	clear(g.changed)
	trees, upward := make([]map[*Node]network.PortSet, len(lids)), map[*Node]map[*Node]*Port{}
	for i := 0; i < len(lids) && len(roots) > 0; i++ {
		root := roots[int(lids[i])%len(roots)]
		if upward[root] == nil {
			upward[root] = towards(root)
		}
		trees[i] = tree(upward[root], g.members[lids[i]])
	}
	for n := range m.Switches() {
		m.setGroups(n, lids, trees)
	}
}

// roots returns the switches that are furthest from any adapter: in a tree, its top.
func (m *Manager) roots() []*Node {
	var level []*Node
	seen := map[*Node]bool{}
	for n := range m.Switches() {
		if slices.ContainsFunc(n.Ports, func(p Port) bool { return p.Peer != nil && !p.Peer.Node.IsSwitch() }) {
			level, seen[n] = append(level, n), true
		}
	}
	for {
		var above []*Node
		for _, n := range level {
			for p := range n.trunks {
				if far := p.Peer.Node; !seen[far] {
					above, seen[far] = append(above, far), true
				}
			}
		}
		if len(above) == 0 {
			return level
		}
		level = above
	}
}

// trunks yields a switch's ports that lead to switches.
func (n *Node) trunks(yield func(*Port) bool) {
	for i := range n.Ports {
		if p := &n.Ports[i]; p.Peer != nil && p.Peer.Node.IsSwitch() && !yield(p) {
			return
		}
	}
}

// towards returns each switch's port on a shortest way to a root, whose own is nil.
func towards(root *Node) map[*Node]*Port {
	up := map[*Node]*Port{root: nil}
	for queue := []*Node{root}; len(queue) > 0; queue = queue[1:] {
		for p := range queue[0].trunks {
			if _, seen := up[p.Peer.Node]; !seen {
				up[p.Peer.Node], queue = p.Peer, append(queue, p.Peer.Node)
			}
		}
	}
	return up
}

// tree joins the members' ways to the root, as far as the switch where the last of them meet.
func tree(up map[*Node]*Port, members []Member) map[*Node]network.PortSet {
	below, count := map[*Node]int{}, 0 // the members whose way passes each switch
	ports := map[*Node]network.PortSet{}
	add := func(p *Port) {
		set := ports[p.Node]
		set.Add(p.Num)
		ports[p.Node] = set
	}
	for _, member := range members {
		entry := member.Port.Peer
		if entry == nil || !entry.Node.IsSwitch() {
			continue
		}
		if count++; !member.SendsOnly {
			add(entry)
		}
		n := entry.Node
		for below[n]++; up[n] != nil; below[n]++ {
			n = up[n].Peer.Node
		}
	}
	for n, passing := range below {
		if passing < count && up[n] != nil {
			add(up[n])
			add(up[n].Peer)
		}
	}
	return ports
}

func (m *Manager) setGroups(n *Node, lids []wire.LID, trees []map[*Node]network.PortSet) {
	const size = len(mad.MulticastBlock{})
	positions := int(n.Info.Ports)/16 + 1
	dirty := map[mad.Modifier]bool{}
	for i, lid := range lids {
		index, want := int(lid-wire.FirstMulticastLID), trees[i][n]
		if want == (network.PortSet{}) && (index >= len(n.Groups) || n.Groups[index] == want) {
			continue
		}
		block := index / size
		n.Groups = append(n.Groups, make([]network.PortSet, max(0, (block+1)*size-len(n.Groups)))...)
		for position := range positions {
			if !n.written[block] || n.Groups[index][position] != want[position] {
				dirty[mad.MulticastPart(block, position)] = true
			}
		}
		if n.Groups[index] = want; n.written == nil {
			n.written = map[int]bool{}
		}
		n.written[block] = true
	}
	for _, part := range slices.Sorted(maps.Keys(dirty)) {
		var masks mad.MulticastBlock
		block, position := part.MulticastPart()
		for i := range masks {
			masks[i] = n.Groups[block*size+i][position]
		}
		set(m, &n.Ports[0], mad.AttrMulticastTable, part, masks, nil)
	}
}
