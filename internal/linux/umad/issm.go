//go:build linux

package umad

import "golang.org/x/sys/unix"

// Claim is an open issm device. While it lasts, its port says that a subnet manager runs there.
type Claim struct {
	port Port
	fd   int
}

// OpenIsSM opens a port's issm device. It fails with EAGAIN while another manager has the port, the built-in one included.
func OpenIsSM(port Port) (*Claim, error) {
	port.Fabric.Lock()
	defer port.Fabric.Unlock()
	if port.End.IsSM {
		return nil, unix.EAGAIN
	}
	fd, err := newPipe()
	if err != nil {
		return nil, err
	}
	port.Agents.SetIsSM(port.End.ID, true)
	return &Claim{port, fd}, nil
}

// FD returns the file that stands for the device in the program.
func (c *Claim) FD() int { return c.fd }

// Close gives the port up.
func (c *Claim) Close() {
	c.port.Fabric.Lock()
	defer c.port.Fabric.Unlock()
	c.port.Agents.SetIsSM(c.port.End.ID, false)
	unix.Close(c.fd)
}
