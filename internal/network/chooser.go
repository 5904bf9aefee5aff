package network

import (
	"github.com/ibfab/ibfab/topology"
)

// Chooser picks a packet's way out of a switch. One serves every switch of a network.
type Chooser interface {
	// Choose returns one of two or more ports, which all begin shortest paths.
	// Packets of one [Switch.Flow] that are not marked Unordered should keep to one.
	Choose(s *Switch, pkt *Packet, ports []topology.PortNum) topology.PortNum
}

// Flow is a hash of a packet's addresses and entropy, which differs from switch to switch.
type Flow uint64

// Flow returns the switch's hash of a packet.
func (s *Switch) Flow(pkt *Packet) Flow {
	// The finaliser of SplitMix64.
	h := (uint64(pkt.SLID) | uint64(pkt.DLID)<<16 | uint64(pkt.Entropy)<<32) ^ s.salt
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return Flow(h ^ h>>31)
}

// Among maps the hash evenly to 0 … n−1.
func (f Flow) Among(n int) int { return int(uint64(f) >> 32 * uint64(n) >> 32) }

// Network returns the network that the switch is part of, for its clock and its randomness.
func (s *Switch) Network() *Network { return s.net }
