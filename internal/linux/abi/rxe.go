package abi

// RXE_UVERBS_ABI_VERSION is the version of the rings. This file follows rdma_user_rxe.h.
const RXE_UVERBS_ABI_VERSION = 2

// MMInfo tells the provider what part of the device to map for a ring.
type MMInfo struct {
	Offset  uint64
	Size, _ uint32
}

// QueueBuf is the head of a ring. The slots follow.
type QueueBuf struct {
	Log2ElemSize, IndexMask uint32
	_                       [30]uint32
	ProducerIndex           uint32
	_                       [31]uint32
	ConsumerIndex           uint32
	_                       [31]uint32
}

// SGE is a scatter-gather entry.
type SGE struct {
	Addr         uint64
	Length, LKey uint32
}

// DMAInfo ends a WQE. Its SGEs or its inline data follow.
type DMAInfo struct{ Length, _, _, NumSGE, _, _ uint32 }

// SendWR is the part of a send WQE that comes from the work request.
type SendWR struct {
	WRID                 uint64
	_, Opcode, SendFlags uint32
	Ex                   [4]byte   // immediate data, big-endian; or the key to invalidate
	WR                   [120]byte // one of the four structs below
}

// SendWRRDMA is [SendWR].WR for a read or a write.
type SendWRRDMA struct {
	RemoteAddr uint64
	RKey, _    uint32
}

// SendWRAtomic is [SendWR].WR for an atomic operation.
type SendWRAtomic struct {
	RemoteAddr, CompareAdd, Swap uint64
	RKey, _                      uint32
}

// SendWRUD is the start of [SendWR].WR for a datagram.
type SendWRUD struct {
	RemoteQPN, RemoteQKey, _ uint32
	AHNum                    Handle
}

// SendWRMW is [SendWR].WR for a bind.
type SendWRMW struct {
	Addr, Length                 uint64
	MRLKey, MWRKey, RKey, Access uint32
}

// SendWQE is a slot of a send queue.
type SendWQE struct {
	WR  SendWR
	_   [40]byte // the kernel driver's working state
	DMA DMAInfo
}

// RecvWQE is a slot of a receive queue.
type RecvWQE struct {
	WRID, _ uint64
	DMA     DMAInfo
}

// WC is a slot of a completion queue: struct ib_uverbs_wc.
type WC struct {
	WRID                               uint64
	Status, Opcode, VendorErr, ByteLen uint32
	Ex                                 [4]byte // as in [SendWR]
	QPNum, SrcQP, WCFlags              uint32
	PKeyIndex, SLID                    uint16
	SL, DLIDPathBits, PortNum, _       uint8
}
