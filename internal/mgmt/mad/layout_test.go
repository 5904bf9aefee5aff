package mad

import (
	"bytes"
	"encoding/hex"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

type sample struct {
	Flag  bool
	_     uint8    `bits:"3"`
	Small uint16   `bits:"12"`
	Lanes [4]uint8 `bits:"4"`
	Selection
	Wide uint64
	Name [3]byte
}

func TestFieldsFollowEachOther(t *testing.T) {
	v := sample{Flag: true, Small: 0xfabc, Lanes: [4]uint8{1, 2, 3, 4}, Selection: Selection{Port: 5, Counters: 0x607}, Wide: 8, Name: [3]byte{9, 10, 11}}
	b := bytes.Repeat([]byte{0xff}, SizeOf[sample]()+1)
	Encode(b, &v)
	if got, want := hex.EncodeToString(b), "8abc1234"+"00050607"+"0000000000000008"+"090a0b00"+"ff"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if v.Small &= 0xfff; Decode[sample](b) != v {
		t.Errorf("got %+v back, want %+v", Decode[sample](b), v)
	}
}

func TestMatchComparesOnlyTheSelectedFields(t *testing.T) {
	// The bits of each component; the reserved ones have none.
	spans := [][2]int{{0, 1}, {}, {4, 16}, {16, 32}, {}, {40, 48}, {48, 64}, {64, 128}, {128, 152}}
	for bit := range 8 * SizeOf[sample]() {
		a, b := make([]byte, SizeOf[sample]()), make([]byte, SizeOf[sample]())
		b[bit/8] = 0x80 >> (bit % 8)
		for i, s := range spans {
			if got, want := Match[sample](a, b, 1<<i), bit < s[0] || bit >= s[1]; got != want {
				t.Errorf("bit %d differs, and a match on component %d is %v", bit, i, got)
			}
		}
	}
}

// checkAttribute checks a size, and that what has been decoded survives being encoded.
func checkAttribute[T comparable](t *testing.T, size int) {
	t.Helper()
	if SizeOf[T]() != size {
		t.Fatalf("%T has %d bytes, want %d", *new(T), SizeOf[T](), size)
	}
	rapid.Check(t, func(t *rapid.T) {
		v, again := Decode[T](rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "bytes")), make([]byte, size)
		if Encode(again, &v); Decode[T](again) != v {
			t.Fatalf("%+v came back as %+v", v, Decode[T](again))
		}
	})
}

func TestAttributesHaveTheSpecificationsSizes(t *testing.T) {
	checkAttribute[NodeInfo](t, 40)
	checkAttribute[SwitchInfo](t, 20)
	checkAttribute[PortInfo](t, 64)
	checkAttribute[SLToVL](t, 8)
	checkAttribute[ArbitrationBlock](t, 64)
	checkAttribute[SMInfo](t, 24)
	checkAttribute[CableInfo](t, 64)
	checkAttribute[Notice](t, 64)
	checkAttribute[ClassPortInfo](t, 72)
	checkAttribute[PortCounters](t, 44)
	checkAttribute[PortCountersExtended](t, 184)
	checkAttribute[SwitchCongestion](t, 76)
	checkAttribute[PortCongestionBlock](t, 128)
	checkAttribute[AdapterCongestion](t, 132)
	checkAttribute[CongestionTableBlock](t, 132)
}

func TestDetailsLieWhereTheSpecificationHasThem(t *testing.T) {
	for want, n := range map[string]Notice{
		"000000000000" + "fe01":                NewNotice(PortAppeared, 0, 0, 0, AboutGID{GID: wire.GID{0xfe, 1}}),
		"1234":                                 NewNotice(LinkChanged, 0, 0, 0, AboutSwitch{LID: 0x1234}),
		"000012340000" + "00000002" + "000004": NewNotice(CapabilitiesChanged, 0, 0, 0, AboutCapabilities{LID: 0x1234, Capabilities: wire.IsSM, Capabilities2: HasNDR}),
		"0000000100000200001500000003" + "0000000000000004":   NewNotice(BadMKey, 0, 0, 0, AboutMKey{From: 1, Method: Set, Attribute: AttrPortInfo, Modifier: 3, Key: 4}),
		"000000010002" + "00008001" + "30000004" + "00000005": NewNotice(BadPKey, 0, 0, 0, AboutKey{From: 1, To: 2, Key: 0x8001, SL: 3, FromQP: 4, ToQP: 5}),
	} {
		if got := hex.EncodeToString(bytes.TrimRight(n.Details[:], "\x00")); got != want {
			t.Errorf("trap %d:\ngot  %s\nwant %s", n.Trap, got, want)
		}
	}
}

func TestSpeeds(t *testing.T) {
	for speed, want := range map[topology.Speed][3]uint8{
		topology.SDR: {1, 0, 0}, topology.QDR: {4, 0, 0}, topology.FDR10: {4, 0, 0}, topology.FDR: {4, 1, 0},
		topology.HDR: {4, 4, 0}, topology.NDR: {4, 8, 0}, topology.XDR: {4, 8, 1}, topology.GDR: {4, 8, 1},
	} {
		var p PortInfo
		p.SetSpeeds(SpeedsUpTo(speed), SpeedsUpTo(speed), speed)
		if got := [3]uint8{p.SpeedActive, p.ExtendedActive, p.Extended2.Active}; got != want || p.Speed() != SpeedsUpTo(speed).Fastest() {
			t.Errorf("%v is %v and reads as %v, want %v", speed, got, p.Speed(), want)
		}
	}
	all := SpeedsUpTo(topology.NDR)
	for extended, want := range map[uint8]topology.Speed{0: topology.HDR, 2: topology.EDR, 30: topology.QDR, 31: topology.NDR} {
		p := PortInfo{ExtendedEnabled: extended}
		if got := p.EnabledSpeeds(SpeedsUpTo(topology.HDR), all).Fastest(); got != want {
			t.Errorf("enabling %d gives %v, want %v", extended, got, want)
		}
	}
}
