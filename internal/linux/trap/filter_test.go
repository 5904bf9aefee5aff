//go:build linux

package trap

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestFilterTrapsExactlyWhatItsRulesSay(t *testing.T) {
	filter, err := Compile([]Rule{
		{Call: 1, When: []Condition{Between(0, 900, 1023), Lacks(2, 0x1000)}},
		{Call: 1, When: []Condition{Equals(0, unix.AT_FDCWD)}},
		{Call: 2},
	})
	if err != nil {
		t.Fatal(err)
	}
	var program []bpf.Instruction
	for _, i := range filter {
		program = append(program, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		arch, call uint32
		fd, flags  int32
		trapped    bool
	}{
		{auditArch, 1, 899, 0, false}, {auditArch, 1, 900, 0, true}, {auditArch, 1, 1022, 0x100, true},
		{auditArch, 1, 1023, 0, false}, {auditArch, 1, 900, 0x1100, false}, {auditArch, 1, unix.AT_FDCWD, 0x1000, true},
		{auditArch, 2, 0, 0, true}, {auditArch, 3, 900, 0, false}, {unix.AUDIT_ARCH_I386, 2, 0, 0, false},
	} {
		data := make([]byte, 64) // This VM loads big-endian words, as for packets.
		for offset, word := range map[int]uint32{offsetNumber: c.call, offsetArch: c.arch, offsetArgs: uint32(c.fd), offsetArgs + 16: uint32(c.flags)} {
			binary.BigEndian.PutUint32(data[offset:], word)
		}
		if verdict, err := vm.Run(data); err != nil || (verdict == unix.SECCOMP_RET_USER_NOTIF) != c.trapped {
			t.Errorf("%+v: verdict %#x, %v", c, verdict, err)
		}
	}
}
