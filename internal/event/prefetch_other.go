//go:build !amd64 && !arm64

package event

func prefetch(Handler) {}
