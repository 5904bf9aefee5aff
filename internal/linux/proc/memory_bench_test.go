//go:build linux

package proc

import (
	"bytes"
	"fmt"
	"testing"
	"unsafe"

	"github.com/ibfab/ibfab/internal/adapter"
)

// BenchmarkDMA measures the two copies of a message alone, which bound a live fabric's speed.
func BenchmarkDMA(b *testing.B) {
	const message = 1 << 20
	memory := bytes.Repeat([]byte{1}, 2*message)
	from := adapter.Addr(uintptr(unsafe.Pointer(&memory[0])))
	for _, size := range []int{8, 256 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			pid, burst, offset := Self(), make([]byte, size), adapter.Addr(0)
			b.SetBytes(int64(size))
			for b.Loop() {
				if pid.Read(from+offset, burst) != nil || pid.Write(from+message+offset, burst) != nil {
					b.Fatal("the copy failed")
				}
				offset = (offset + adapter.Addr(size)) % message
			}
		})
	}
	if memory[message] != 1 {
		b.Error("the copy changed the bytes")
	}
}
