//go:build amd64 || arm64

package prefetch

import "unsafe"

// span asks for every line that holds one of n bytes at p, and for one at least.
//
//go:noescape
func span(p unsafe.Pointer, n uintptr)
