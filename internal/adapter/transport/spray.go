package transport

import (
	"github.com/ibfab/ibfab/internal/wire"
)

// MaxEntropies is the most that one QP sprays over.
const MaxEntropies = 256

// Spray gives each packet its entropy, and so its path. It goes through a range
// of them in turn, and can learn which are clear.
type Spray struct {
	// First and Count are the range.
	First wire.Entropy
	Count int

	next   int
	cleans int
	clean  [8]wire.Entropy           // the latest last
	avoid  [MaxEntropies / 64]uint64 // to be passed over once
}

// Next returns the entropy for a packet.
func (s *Spray) Next() wire.Entropy {
	if s.cleans > 0 {
		s.cleans--
		return s.clean[s.cleans]
	}
	for {
		i := s.next
		if s.next++; s.next == s.Count {
			s.next = 0
		}
		word, bit := &s.avoid[i/64], uint64(1)<<(i%64)
		if *word&bit == 0 {
			return s.First + wire.Entropy(i)
		}
		*word &^= bit
	}
}

// Learn takes in how a packet fared: a clean path is used again at once, and another misses a turn.
func (s *Spray) Learn(e wire.Entropy, clean bool) {
	switch i := int(e - s.First); {
	case i >= s.Count:
	case !clean:
		s.avoid[i/64] |= 1 << (i % 64)
	case s.cleans < len(s.clean):
		s.clean[s.cleans] = e
		s.cleans++
	}
}
