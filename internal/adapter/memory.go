package adapter

import "errors"

// Addr is an address in a [Memory].
type Addr uint64

// Memory is what an adapter reaches by DMA: a process, or a [Slice]. A region
// whose Memory is nil moves no bytes, which is how traffic is simulated.
type Memory interface {
	Read(addr Addr, p []byte) error
	// Write stores the last bytes of p last, since programs poll on them.
	Write(addr Addr, p []byte) error
}

// ErrOwnerGone is a Memory's error once its process has ended. Any other error means "not mapped".
var ErrOwnerGone = errors.New("the memory's process has ended")

// Slice is a [Memory] whose addresses are offsets. Its regions must lie within it.
type Slice []byte

// Read implements [Memory].
func (s Slice) Read(addr Addr, p []byte) error {
	copy(p, s[addr:])
	return nil
}

// Write implements [Memory].
func (s Slice) Write(addr Addr, p []byte) error {
	copy(s[addr:], p)
	return nil
}
