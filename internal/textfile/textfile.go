// Package textfile undoes what editors and operating systems do to text: byte
// order marks, UTF-16 and line ends.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrTooLarge is what [ReadAll] returns past its limit. The caller knows the remedy.
var ErrTooLarge = errors.New("the file is too large")

// ReadAll returns a file of up to limit bytes, and stops reading one that is longer.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

// Plain returns a file as [Decode] does, but with no byte order mark and with LF at the ends of lines.
func Plain(data []byte) string {
	text := strings.TrimLeft(Decode(data), "\ufeff")
	text = strings.TrimSuffix(text, "\x1a") // how DOS tools end a file
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
}

// Decode returns a file as UTF-8. It tells UTF-16 by its byte order mark or, failing that, by the zero
// in its first character. Bytes that are not UTF-8 become U+FFFD, since in a comment they do no harm.
func Decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order == nil {
		return strings.ToValidUTF8(string(data), string(utf8.RuneError))
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
