package wire

// Packet is an InfiniBand packet as parsed fields. The opcode's [Traits] say
// which of the fields after PSN mean anything. What a switch reads comes first.
type Packet struct {
	DLID, SLID LID
	SL         SL
	VL         VL

	Opcode    Opcode
	Solicited bool
	AckReq    bool
	Syndrome  Syndrome // AETH
	PKey      PKey
	DestQP    QPN
	PSN       PSN

	// Len is the length of the payload, without padding.
	Len    int32
	MSN    MSN    // AETH
	QKey   QKey   // DETH
	SrcQP  QPN    // DETH
	RKey   Key    // RETH, AtomicETH, and the key to invalidate in an IETH
	DMALen uint32 // RETH
	Imm    uint32
	VA     VA // RETH, AtomicETH

	// Operand is the value to swap in or add, or in an atomic's ACK the value that was there.
	Operand uint64
	Compare uint64

	// Global is nil unless the packet has a GRH. Packets share it and never change it.
	Global *GlobalRoute
	// Payload is nil when traffic is simulated without bytes.
	Payload []byte
}

// GlobalRoute is the part of a GRH that does not depend on the packet.
type GlobalRoute struct {
	SGID, DGID   GID
	FlowLabel    uint32
	TrafficClass uint8
	HopLimit     uint8
}

// MaxFlowLabel is the highest flow label, which has 20 bits.
const MaxFlowLabel = 1<<20 - 1

// Size returns the bytes that p takes on a link, from its LRH to its VCRC.
func (p *Packet) Size() int {
	n := LRHLen + p.transportLen() + VCRCLen
	if p.Global != nil {
		n += GRHLen
	}
	return n
}

// transportLen counts from the BTH to the ICRC, both included.
func (p *Packet) transportLen() int {
	return int(headerLens[p.Opcode]) + int(p.Len) + p.pad() + ICRCLen
}

func (p *Packet) pad() int { return int(-p.Len & 3) }
