package abi

// From rdma/ib_user_mad.h and rdma/rdma_user_ioctl.h.
const (
	IB_USER_MAD_ABI_VERSION = 5

	RDMA_IOCTL_MAGIC             = 0x1b
	IB_USER_MAD_REGISTER_AGENT   = 0xc01c1b01
	IB_USER_MAD_UNREGISTER_AGENT = 0x40041b02
	IB_USER_MAD_ENABLE_PKEY      = 0x1b03
	IB_USER_MAD_REGISTER_AGENT2  = 0xc0281b04

	IB_USER_MAD_USER_RMPP     = 1
	IB_USER_MAD_REG_FLAGS_CAP = IB_USER_MAD_USER_RMPP
)

// AgentID names an agent within one open umad device.
type AgentID uint32

// MADHdrOld is struct ib_user_mad_hdr_old. Its arrays are in network order.
type MADHdrOld struct {
	ID           AgentID
	Status       uint32
	TimeoutMS    uint32
	Retries      uint32
	Length       uint32
	QPN          [4]byte
	QKey         [4]byte
	LID          [2]byte
	SL           uint8
	PathBits     uint8
	GRHPresent   uint8
	GIDIndex     uint8
	HopLimit     uint8
	TrafficClass uint8
	GID          [16]byte
	FlowLabel    [4]byte
}

// MADHdr is struct ib_user_mad_hdr.
type MADHdr struct {
	MADHdrOld
	PKeyIndex uint16
	_         [6]byte
}

// MethodMask has a bit for each method that is no response, from the lowest of its first byte.
type MethodMask [16]byte

// MADRegReq is struct ib_user_mad_reg_req.
type MADRegReq struct {
	ID               AgentID
	MethodMask       MethodMask
	QPN              uint8
	MgmtClass        uint8
	MgmtClassVersion uint8
	OUI              [3]byte
	RMPPVersion      uint8
}

// MADRegReq2 is struct ib_user_mad_reg_req2.
type MADRegReq2 struct {
	ID               AgentID
	QPN              uint32
	MgmtClass        uint8
	MgmtClassVersion uint8
	_                uint16
	Flags            uint32
	MethodMask       MethodMask
	OUI              uint32
	RMPPVersion      uint8
	_                [3]byte
}
