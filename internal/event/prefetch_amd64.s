#include "textflag.h"

// func prefetch(h Handler)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ       h_data+8(FP), AX
	PREFETCHT0 (AX)
	PREFETCHT0 64(AX)
	RET
