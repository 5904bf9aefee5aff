//go:build linux

package control

import (
	"net/netip"

	"github.com/ibfab/ibfab/internal/linux/proc"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// Status is the state of a running fabric. Its JSON keys are a promise to users.
type Status struct {
	Name     string   `json:"name"`
	Fabric   string   `json:"fabric"`
	PID      proc.PID `json:"pid"`
	Switches int      `json:"switches"`
	Links    int      `json:"links"`
	// Engine made the routes, and Why says why they were assumed.
	Engine string `json:"engine"`
	Why    string `json:"why"`
	// OpenDevices counts the contexts that programs have open.
	OpenDevices int             `json:"open_devices"`
	Hosts       []HostStatus    `json:"hosts"`
	Programs    []ProgramStatus `json:"programs"`
	Incidents   []IncidentCount `json:"incidents"`
}

// HostStatus is a host and its adapters.
type HostStatus struct {
	Name    string         `json:"name"`
	Addr    netip.Addr     `json:"addr"`
	Devices []DeviceStatus `json:"devices"`
}

// DeviceStatus is an adapter, and how many objects it has.
type DeviceStatus struct {
	Name  string       `json:"name"`
	GUID  string       `json:"guid"`
	Ports []PortStatus `json:"ports"`
	PDs   int          `json:"pds"`
	MRs   int          `json:"mrs"`
	MWs   int          `json:"mws"`
	CQs   int          `json:"cqs"`
	QPs   int          `json:"qps"` //nolint:revive // queue pairs, not queries a second
	SRQs  int          `json:"srqs"`
	AHs   int          `json:"ahs"`
}

// PortStatus is an adapter's port. What describes its link is empty if it has none.
type PortStatus struct {
	Port        topology.PortNum `json:"port"`
	State       string           `json:"state"`
	LID         wire.LID         `json:"lid"`
	Peer        string           `json:"peer"`
	Speed       string           `json:"speed"`
	Width       topology.Width   `json:"width"`
	SentPackets uint64           `json:"sent_packets"`
	SentBytes   uint64           `json:"sent_bytes"`
}

// ProgramStatus is a program that ibfab has started and that has not ended.
type ProgramStatus struct {
	PID     proc.PID `json:"pid"`
	Host    string   `json:"host"`
	Command []string `json:"command"`
}

// IncidentCount is how often packets were dropped or work has failed for one reason.
type IncidentCount struct {
	Reason string `json:"reason"`
	Count  uint64 `json:"count"`
}
