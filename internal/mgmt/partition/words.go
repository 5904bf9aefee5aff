package partition

import (
	"iter"
	"strconv"
	"strings"
	"unicode"
)

// item is what stands between two commas: a name, or name=value.
type item struct {
	name, value string
	hasValue    bool
}

func parseItem(text string) item {
	name, value, hasValue := strings.Cut(text, "=")
	return item{trim(name), trim(value), hasValue}
}

// items yields the items of a list, without the empty ones.
func items(list string) iter.Seq[item] {
	return func(yield func(item) bool) {
		for text := range strings.SplitSeq(list, ",") {
			if it := parseItem(text); it != (item{}) && !yield(it) {
				return
			}
		}
	}
}

// trim also removes what cannot be seen: the byte order marks of joined files, and the zero-width spaces of web pages.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

// abbreviates reports whether word is the beginning of a keyword, which is enough for OpenSM.
func abbreviates(word, keyword string) bool { return word != "" && strings.HasPrefix(keyword, word) }

// number reads a number as C does: 0x begins a hexadecimal one, and 0 an octal one.
func number(s string) (uint64, bool) {
	base := 10
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		s, base = s[2:], 16
	} else if strings.HasPrefix(s, "0") {
		base = 8
	}
	n, err := strconv.ParseUint(s, base, 64)
	return n, err == nil
}
