//go:build linux

// Package trap starts a program under a seccomp filter, and hands its trapped
// system calls to this process to answer. It knows nothing of RDMA.
package trap

import (
	"math"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Number is the number of a system call on this architecture.
type Number uint32

// Rule traps a system call when all of its conditions hold. A call may have
// several rules, of which any one is enough.
type Rule struct {
	Call Number
	When []Condition
}

// Condition tests the low 32 bits of an argument: masked, they must lie from Min to Max.
type Condition struct {
	Arg            int
	Mask, Min, Max uint32
}

// Between holds when an argument is at least from, and less than to.
func Between(arg, from, to int) Condition {
	return Condition{arg, math.MaxUint32, uint32(from), uint32(to - 1)}
}

// Equals holds when an argument has a value.
func Equals(arg, value int) Condition { return Between(arg, value, value+1) }

// IoctlOf holds when an argument is an ioctl request of one family.
func IoctlOf(arg int, magic uint8) Condition {
	return Condition{arg, 0xff << 8, uint32(magic) << 8, uint32(magic) << 8}
}

// Lacks holds when an argument has none of some flags.
func Lacks(arg int, flags uint32) Condition { return Condition{Arg: arg, Mask: flags} }

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

// Filter is a compiled set of rules.
type Filter []unix.SockFilter

// Compile makes a filter that traps what the rules say, and allows all else.
// A call that no rule names is allowed whatever its arguments, which the kernel
// notices and caches: such calls never run the filter.
func Compile(rules []Rule) (Filter, error) {
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: offsetArch, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1},
		allow,
	}
	for _, rule := range rules {
		program = append(program, rule.compile()...)
	}
	raw, err := bpf.Assemble(append(program, allow))
	filter := make(Filter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	return filter, err
}

// compile builds a rule from its end, so that each test knows how far to jump when it fails.
func (r Rule) compile() []bpf.Instruction {
	code := []bpf.Instruction{bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}}
	for _, c := range r.When {
		rest := uint8(len(code))
		code = append([]bpf.Instruction{
			bpf.LoadAbsolute{Off: offsetArgs + 8*uint32(c.Arg), Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.Mask},
			bpf.JumpIf{Cond: bpf.JumpLessThan, Val: c.Min, SkipTrue: rest + 1},
			bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: c.Max, SkipTrue: rest},
		}, code...)
	}
	return append([]bpf.Instruction{
		bpf.LoadAbsolute{Off: offsetNumber, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: uint32(r.Call), SkipTrue: uint8(len(code))},
	}, code...)
}
