package textfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewScanner returns the lines, of up to maxLine bytes, of a file that may be too
// large to hold. It tells UTF-16 by its byte order mark.
func NewScanner(r io.Reader, maxLine int) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	lines.Split(splitLines)
	return lines
}

// splitLines ends a line at LF, at CR, or at any number of CRs and an LF.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end < 0 {
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	}
	switch rest := bytes.TrimLeft(data[end:], "\r"); {
	case len(rest) == 0 && !atEOF:
		return 0, nil, nil
	case len(rest) > 0 && rest[0] == '\n':
		return len(data) - len(rest) + 1, data[:end], nil
	}
	return end + 1, data[:end], nil
}
