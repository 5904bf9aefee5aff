package cli

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages has the next n bytes of the heap come in huge pages, which spares most TLB misses. Linux often
// gives them only on request, and Go does not ask. The advice outlives this block, whose pages are never touched.
func useHugePages(n int64) {
	_ = unix.Madvise(make([]byte, n), unix.MADV_HUGEPAGE) // Without them it is only slower.
	runtime.GC()
}
