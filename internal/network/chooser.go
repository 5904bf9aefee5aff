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

// Stateless is a [Chooser] that remembers nothing and draws no random number.
// It is asked a few nanoseconds ahead of time, so that the port can be prefetched.
type Stateless interface {
	Chooser
	// Oblivious reports whether it ignores the ports' loads too, and so need not be asked again.
	Oblivious() bool
}

// Hash is a number that differs from switch to switch.
type Hash uint64

// Flow returns a hash of a packet's addresses and entropy.
func (s *Switch) Flow(pkt *Packet) Hash {
	return s.hash(uint64(pkt.SLID) | uint64(pkt.DLID)<<16 | uint64(pkt.Entropy)<<32)
}

// Lot returns a hash that also differs from packet to packet.
func (s *Switch) Lot(pkt *Packet) Hash { return s.hash(uint64(pkt.SLID) | uint64(pkt.tail)<<16) }

// hash is the finaliser of SplitMix64.
func (s *Switch) hash(h uint64) Hash {
	h ^= s.salt
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return Hash(h ^ h>>31)
}

// Among maps the hash evenly to 0 … n−1.
func (h Hash) Among(n int) int { return int(uint64(h) >> 32 * uint64(n) >> 32) }

// Network returns the network that the switch is part of, for its clock and its randomness.
func (s *Switch) Network() *Network { return s.net }
