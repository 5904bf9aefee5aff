package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/gopacket/gopacket/pcapgo"
)

// The worked example of 7.8: an RDMA WRITE of 14 bytes with no GRH.
func TestCRCsOfTheSpecificationsExample(t *testing.T) {
	want, err := hex.DecodeString("7012375c000e17d2" + "0a2024870087b1b3000dec2a" + "01710a1c015d400238f27a050000000e" +
		"bb884d85fd5cfba4728bc0690ed40000" + "9625b75a" + "45fa")
	if err != nil {
		t.Fatal(err)
	}
	got := bytes.Clone(want[:len(want)-ICRCLen-VCRCLen])
	got = binary.LittleEndian.AppendUint32(got, ICRC(got))
	got = binary.LittleEndian.AppendUint16(got, VCRC(got))
	if !bytes.Equal(got, want) {
		t.Fatalf("got  %x\nwant %x", got, want)
	}
	p, err := Decode(want)
	if err != nil || p.Opcode != WriteOnly || p.VL != 7 || p.RKey != 0x38f27a05 || p.Len != 14 || p.PSN != 0x0dec2a {
		t.Fatalf("decoded %+v, %v", p, err)
	}
}

// softRoCEPackets returns the recorded packets, from their IP headers on.
func softRoCEPackets(t *testing.T) (packets [][]byte) {
	const ethernetLen = 14
	files, _ := filepath.Glob("testdata/softroce/*.pcap")
	for _, name := range files {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		r, err := pcapgo.NewReader(bytes.NewReader(data))
		for err == nil {
			var frame []byte
			if frame, _, err = r.ReadPacketData(); err == nil {
				packets = append(packets, frame[ethernetLen:])
			}
		}
		if !errors.Is(err, io.EOF) {
			t.Fatalf("%s: %v", name, err)
		}
	}
	if len(packets) != 171 {
		t.Fatalf("read %d packets, want 171", len(packets))
	}
	return packets
}

func TestICRCOfSoftRoCE(t *testing.T) {
	for i, packet := range softRoCEPackets(t) {
		body, icrc := cutTail(packet, ICRCLen)
		if got, err := RoCEICRC(body); err != nil || got != binary.LittleEndian.Uint32(icrc) {
			t.Errorf("packet %d: ICRC %08x, %v; recorded %x", i, got, err, icrc)
		}
	}
}

func TestTransportHeadersMatchSoftRoCE(t *testing.T) {
	for i, packet := range softRoCEPackets(t) {
		ip := variantGRH
		if packet[0]>>4 == 4 {
			ip = variantIPv4
		}
		want := packet[len(ip)+len(variantUDP) : len(packet)-ICRCLen]
		var p Packet
		if err := p.DecodeTransport(want); err != nil {
			t.Fatalf("packet %d: %v", i, err)
		}
		got := p.Append(nil)[LRHLen:][:len(want)]
		if !bytes.Equal(got, want) {
			t.Errorf("packet %d, %v:\ngot  %x\nwant %x", i, p.Opcode, got, want)
		}
	}
}

func TestICRCIgnoresOnlyWhatMayChangeOnTheWay(t *testing.T) {
	p := Packet{Opcode: SendOnly, DLID: 1, Global: &GlobalRoute{HopLimit: 9}}
	icrc := func() uint32 {
		b := p.Append(nil)
		return binary.LittleEndian.Uint32(b[len(b)-ICRCLen-VCRCLen:])
	}
	before := icrc()
	p.VL, p.DLID, p.Global.HopLimit, p.Global.FlowLabel, p.Global.TrafficClass = 3, 2, 8, 77, 5
	if icrc() != before {
		t.Error("a router's changes altered the ICRC")
	}
	p.Global.DGID[15]++
	if icrc() == before {
		t.Error("the ICRC does not cover the DGID")
	}
}
