package topology

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/ibfab/ibfab/internal/textfile"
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
// order mark, line ends or trailing blanks.
func readLines(name string, r io.Reader) ([]string, error) {
	data, err := textfile.ReadAll(r, maxFileSize)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("the file is larger than %d MiB; shorten it with ranges or a base", maxFileSize>>20)
	}
	if err != nil {
		return nil, position{file: name}.errorf("%w", err)
	}
	lines := strings.Split(textfile.Plain(data), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRightFunc(line, unicode.IsSpace)
		if strings.ContainsFunc(lines[i], func(c rune) bool { return c < ' ' && c != '\t' }) {
			return nil, position{name, i + 1}.errorf("this line holds a control character; save the description as plain text, in UTF-8")
		}
	}
	return lines, nil
}
