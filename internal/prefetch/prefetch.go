// Package prefetch asks the processor for memory before it is needed. A load
// that misses the cache takes ten times as long alone as among others, and in a
// large fabric most do. Prefetching changes no result, and any address will do, nil too.
package prefetch

import "unsafe"

// Line is the size of a cache line.
const Line = 64

// Value asks for all of *p.
func Value[T any](p *T) { span(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Lines asks for the first n lines at p.
func Lines[T any](p *T, n uintptr) { span(unsafe.Pointer(p), (n-1)*Line+1) }

// Between asks for a run of a struct's fields: from the first, up to and without the second.
// Compare the struct's pointer with nil beforehand, or Go checks it by a load, and waits for that.
func Between[T, U any](from *T, to *U) {
	span(unsafe.Pointer(from), uintptr(unsafe.Pointer(to))-uintptr(unsafe.Pointer(from)))
}

// Target asks for the first n lines of what an interface value points to. I must be an interface type.
func Target[I any](i I, n uintptr) {
	span((*[2]unsafe.Pointer)(unsafe.Pointer(&i))[1], (n-1)*Line+1)
}

// Targets asks for the first line of what an interface field points to, in each element of s. Field is that of s[0].
func Targets[E, I any](s []E, field *I) {
	targets(unsafe.Pointer(field), uintptr(len(s)), unsafe.Sizeof(s[0]))
}
