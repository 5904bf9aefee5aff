package live

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/ibfab/ibfab/internal/wire"
)

// Wireshark reads InfiniBand only inside Endace's ERF records.
const (
	linkTypeERF       = 197
	erfHeaderLen      = 16
	erfInfiniBand     = 21
	erfVaryingLength  = 0x04
	captureSnapLength = 1 << 16
)

// Capture writes a pcap file with each packet as it leaves its adapter. The
// file is whole whenever the fabric is idle.
type Capture struct {
	out   *bufio.Writer
	pcap  *pcapgo.Writer
	frame []byte
	err   error // the first; nothing is written after it
}

// NewCapture writes the header of a capture file.
func NewCapture(w io.Writer) (*Capture, error) {
	c := &Capture{out: bufio.NewWriterSize(w, 1<<20)}
	c.pcap = pcapgo.NewWriterNanos(c.out)
	c.note(c.pcap.WriteFileHeader(captureSnapLength, linkTypeERF))
	c.flush()
	return c, c.err
}

func (c *Capture) record(p *wire.Packet) {
	if c.err != nil {
		return
	}
	now, size := time.Now(), p.Size()
	fraction := uint64(now.Nanosecond()) << 32 / uint64(time.Second)
	b := binary.LittleEndian.AppendUint64(c.frame[:0], uint64(now.Unix())<<32|fraction)
	b = append(b, erfInfiniBand, erfVaryingLength)
	b = binary.BigEndian.AppendUint16(b, uint16(erfHeaderLen+size))
	b = binary.BigEndian.AppendUint16(b, 0) // packets lost by the capture
	b = binary.BigEndian.AppendUint16(b, uint16(size))
	c.frame = p.Append(b)
	info := gopacket.CaptureInfo{Timestamp: now, CaptureLength: len(c.frame), Length: len(c.frame)}
	c.note(c.pcap.WritePacket(info, c.frame))
}

func (c *Capture) flush() { c.note(c.out.Flush()) }

func (c *Capture) note(err error) {
	if c.err == nil && err != nil {
		c.err = fmt.Errorf("writing the capture: %w", err)
	}
}
