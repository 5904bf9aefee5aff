package adapter

import "github.com/ibfab/ibfab/topology"

// PhysicalState is the state of a port's link training.
type PhysicalState uint8

// The states, numbered as in PortInfo.
const (
	Polling PhysicalState = 2
	LinkUp  PhysicalState = 5
)

func (s PhysicalState) String() string { return [...]string{Polling: "Polling", LinkUp: "LinkUp"}[s] }

// PhysicalState returns the state of the port's link.
func (p *Port) PhysicalState() PhysicalState {
	if p.Link == nil {
		return Polling
	}
	return LinkUp
}

// ActiveLink returns the speed and width that the port reports. Without a cable they are the defaults, 4x SDR.
func (p *Port) ActiveLink() topology.Link {
	if p.Link == nil {
		return topology.Link{Speed: topology.SDR, Width: 4}
	}
	return *p.Link
}

// PortCapabilities is the CapabilityMask of PortInfo.
type PortCapabilities uint32

const (
	hasSystemImageGUID PortCapabilities = 1 << 11
	hasExtendedSpeeds  PortCapabilities = 1 << 14
)

// Capabilities returns the optional features that the port has.
func (p *Port) Capabilities() PortCapabilities { return hasSystemImageGUID | hasExtendedSpeeds }
