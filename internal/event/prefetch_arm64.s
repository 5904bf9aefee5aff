#include "textflag.h"

// func prefetch(h Handler)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVD h_data+8(FP), R0
	PRFM (R0), PLDL1KEEP
	PRFM 64(R0), PLDL1KEEP
	RET
