package network

import (
	"math/bits"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
)

// Packet is a packet in flight. It comes from [Network.NewPacket], and the
// network takes it back after its delivery or its drop.
type Packet struct {
	arrival event.Event
	to      *Port      // where it arrives next
	next    *Packet    // in a lane's queue, or in the pool
	holds   *lane      // the lane whose credits it holds, or nil
	tail    event.Time // when its last byte is in the node that it is entering
	size    int32

	wire.Packet
	// Buffer holds the payload. The packet owns one reference to it.
	Buffer *Buffer
}

// Fire is the packet's arrival: of its head at a switch, or of its tail at an adapter.
func (pkt *Packet) Fire() { pkt.to.receive(pkt) }

// Buffer holds the payload of a run of packets, so that one DMA serves them all
// at each end. It is shared by counted references.
type Buffer struct {
	Bytes []byte
	refs  int
	next  *Buffer
}

// Retain takes another reference to b, which may be nil.
func (b *Buffer) Retain() *Buffer {
	if b != nil {
		b.refs++
	}
	return b
}

// pool recycles packets and buffers, so that steady traffic allocates nothing.
type pool struct {
	packets *Packet
	buffers [32]*Buffer // by the logarithm of their capacity
}

// NewPacket returns an empty packet.
func (p *pool) NewPacket() *Packet {
	pkt := p.packets
	if pkt == nil {
		pkt = new(Packet)
	}
	p.packets = pkt.next
	*pkt = Packet{}
	pkt.arrival.Handler = pkt
	return pkt
}

// Free takes back a packet that was never sent.
func (p *pool) Free(pkt *Packet) {
	p.Release(pkt.Buffer)
	pkt.next, p.packets = p.packets, pkt
}

// NewBuffer returns n bytes of arbitrary content, with one reference.
func (p *pool) NewBuffer(n int) *Buffer {
	class := sizeClass(n)
	b := p.buffers[class]
	if b == nil {
		b = &Buffer{Bytes: make([]byte, 1<<class)}
	}
	p.buffers[class] = b.next
	b.Bytes, b.refs = b.Bytes[:n], 1
	return b
}

// Release gives up a reference to b, which may be nil.
func (p *pool) Release(b *Buffer) {
	if b == nil {
		return
	}
	if b.refs--; b.refs == 0 {
		class := sizeClass(cap(b.Bytes))
		b.next, p.buffers[class] = p.buffers[class], b
	}
}

func sizeClass(n int) int { return bits.Len(uint(max(n, 64) - 1)) }
