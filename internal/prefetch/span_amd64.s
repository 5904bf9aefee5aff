#include "textflag.h"

// func span(p unsafe.Pointer, n uintptr)
TEXT ·span(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ n+8(FP), BX
	ADDQ AX, BX
	ANDQ $-64, AX

loop:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JB         loop
	RET

// func targets(first unsafe.Pointer, n, stride uintptr)
TEXT ·targets(SB), NOSPLIT, $0-24
	MOVQ first+0(FP), AX
	MOVQ n+8(FP), BX
	MOVQ stride+16(FP), CX

loop:
	MOVQ       8(AX), DX
	PREFETCHT0 (DX)
	ADDQ       CX, AX
	DECQ       BX
	JNZ        loop
	RET
