//go:build !amd64 && !arm64

package prefetch

import "unsafe"

func span(unsafe.Pointer, uintptr) {}

func targets(unsafe.Pointer, uintptr, uintptr) {}
