package topology

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxExpansion  = 1 << 17 // names from one pattern
	maxPatternLen = 256     // once expanded
)

// expand returns the names that a pattern such as "rack[1-2]-node[01-08,12]"
// stands for, as Slurm reads it: the last range counts fastest, and leading
// zeros set the number of digits.
func expand(pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "[]") && len(pattern) <= maxPatternLen {
		return []string{pattern}, nil
	}
	// Sizes come first, so that nothing is built for a pattern that is refused.
	var pieces [][]string
	count, length := 1, 0
	for rest := pattern; rest != ""; {
		piece, after, err := cutPiece(rest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", quote(pattern), err)
		}
		if len(piece) > maxExpansion/count {
			return nil, fmt.Errorf("%s: %w", quote(pattern), errTooManyNames)
		}
		if length += len(piece[0]); length > maxPatternLen {
			return nil, fmt.Errorf("%s is longer than any name; shorten it", quote(pattern))
		}
		pieces, count, rest = append(pieces, piece), count*len(piece), after
	}
	names := make([]string, count)
	var name []byte
	for i := range names {
		name = name[:0]
		stride := count
		for _, piece := range pieces {
			stride /= len(piece)
			name = append(name, piece[i/stride%len(piece)]...)
		}
		names[i] = string(name)
	}
	return names, nil
}

// splitList cuts a list such as "a[1-3,7],b" into its patterns.
func splitList(list string) []string {
	inside := false
	return strings.FieldsFunc(list, func(c rune) bool {
		inside = c == '[' || inside && c != ']'
		return c == ',' && !inside
	})
}

var errTooManyNames = fmt.Errorf("it stands for more than %d names; narrow it", maxExpansion)

// cutPiece takes plain text or one pair of brackets off the front of a pattern, and returns what can stand there.
func cutPiece(pattern string) (choices []string, rest string, err error) {
	switch i := strings.IndexAny(pattern, "[]"); {
	case i < 0:
		return []string{pattern}, "", nil
	case i > 0:
		return []string{pattern[:i]}, pattern[i:], nil
	}
	spans, rest, closed := strings.Cut(pattern[1:], "]")
	if pattern[0] != '[' || !closed {
		return nil, "", errors.New("its brackets do not match; write a range as in host[0-15]")
	}
	for span := range strings.SplitSeq(spans, ",") {
		if choices, err = appendSpan(choices, span); err != nil {
			return nil, "", err
		}
	}
	return choices, rest, nil
}

// appendSpan appends the numbers of "7" or "08-15".
func appendSpan(numbers []string, span string) ([]string, error) {
	from, to, ok := strings.Cut(span, "-")
	if !ok {
		to = from
	}
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	first, err1 := strconv.ParseUint(from, 10, 31)
	last, err2 := strconv.ParseUint(to, 10, 31)
	if err1 != nil || err2 != nil || last < first || len(from) > maxNameLen {
		return nil, fmt.Errorf("%s is not a range; write rising numbers, such as [0-15] or [1,3,8-11]", quote(span))
	}
	if last-first >= uint64(maxExpansion-len(numbers)) {
		return nil, errTooManyNames
	}
	for n := first; n <= last; n++ {
		numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
	}
	return numbers, nil
}

// expandEach returns a parser of patterns whose every name must pass check.
func expandEach(check func(name string) error) func(string) ([]string, error) {
	return func(pattern string) ([]string, error) {
		names, err := expand(pattern)
		for _, name := range names {
			if err := check(name); err != nil {
				return nil, err
			}
		}
		return names, err
	}
}

// expandPorts finds the port of each name that a pattern stands for.
func expandPorts(pattern string, find func(name string) (Port, error)) ([]Port, error) {
	names, err := expand(pattern)
	if err != nil {
		return nil, err
	}
	ports := make([]Port, len(names))
	for i, name := range names {
		if ports[i], err = find(name); err != nil {
			return nil, err
		}
	}
	return ports, nil
}
