//go:build amd64 || arm64

package prefetch

import "unsafe"

// span asks for every line that holds one of n bytes at p, and for one at least.
//
//go:noescape
func span(p unsafe.Pointer, n uintptr)

// targets asks for a line of each of n interface values, of which there must be one, stride bytes apart.
//
//go:noescape
func targets(first unsafe.Pointer, n, stride uintptr)
