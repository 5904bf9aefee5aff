//go:build amd64 || arm64

package event

// prefetch starts to load the first 128 bytes of what h points to. In a large
// fabric nearly every handler has left the cache by its turn.
//
//go:noescape
func prefetch(h Handler)
