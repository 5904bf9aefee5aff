package topology

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const maxFileSize = 16 << 20

// A position is a line of a file, or the whole file if the line is 0.
type position struct {
	file string
	line int
}

func (p position) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

func (p position) errorf(format string, args ...any) error {
	return fmt.Errorf("%v: %w", p, fmt.Errorf(format, args...))
}

// readLines returns a file as UTF-8, whichever editor saved it: with no byte
// order mark, line ends or trailing blanks. Bytes that are not UTF-8 become
// U+FFFD, since in a comment they do no harm.
func readLines(name string, r io.Reader) ([]string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, position{file: name}.errorf("%w", err)
	}
	if len(data) > maxFileSize {
		return nil, position{file: name}.errorf("the file is larger than %d MiB; shorten it with ranges or a base", maxFileSize>>20)
	}
	text := strings.TrimLeft(decode(data), "\ufeff")
	text = strings.TrimSuffix(text, "\x1a") // how DOS tools end a file
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRightFunc(line, unicode.IsSpace)
		if strings.ContainsFunc(lines[i], func(c rune) bool { return c < ' ' && c != '\t' }) {
			return nil, position{name, i + 1}.errorf("this line holds a control character; save the description as plain text, in UTF-8")
		}
	}
	return lines, nil
}

// decode tells UTF-16 by its byte order mark or, failing that, by the zero in its first character.
func decode(data []byte) string {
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
