#include "textflag.h"

// func span(p unsafe.Pointer, n uintptr)
TEXT ·span(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD n+8(FP), R1
	ADD  R0, R1
	AND  $-64, R0

loop:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  loop
	RET

// func targets(first unsafe.Pointer, n, stride uintptr)
TEXT ·targets(SB), NOSPLIT, $0-24
	MOVD first+0(FP), R0
	MOVD n+8(FP), R1
	MOVD stride+16(FP), R2

loop:
	MOVD 8(R0), R3
	PRFM (R3), PLDL1KEEP
	ADD  R2, R0
	SUB  $1, R1
	CBNZ R1, loop
	RET
