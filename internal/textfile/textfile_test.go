package textfile

import (
	"bufio"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const clean = "a\n\né"

var saved = map[string]string{
	"LF":                clean,
	"CRLF":              "a\r\n\r\né",
	"CR":                "a\r\ré",
	"CRLF, made twice":  "a\r\r\n\r\r\né",
	"UTF-8 with a BOM":  "\ufeff" + clean,
	"UTF-16LE with BOM": "\xff\xfea\x00\n\x00\n\x00\xe9\x00",
	"UTF-16BE with BOM": "\xfe\xff\x00a\x00\n\x00\n\x00\xe9",
}

func TestPlain(t *testing.T) {
	for name, data := range saved {
		if got := Plain([]byte(data)); got != clean {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for data, want := range map[string]string{"a\x00b\x00": "ab", "\x00a\x00b": "ab", "a\x1a": "a", "a\xe9b": "a\ufffdb", "": ""} {
		if got := Plain([]byte(data)); got != want {
			t.Errorf("Plain(%q) = %q, want %q", data, got, want)
		}
	}
}

func TestScanner(t *testing.T) {
	for name, data := range saved {
		var got []string
		for lines := NewScanner(iotest.OneByteReader(strings.NewReader(data)), 16); lines.Scan(); {
			got = append(got, lines.Text())
		}
		if !slices.Equal(got, strings.Split(clean, "\n")) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if lines := NewScanner(strings.NewReader("too long"), 4); lines.Scan() || !errors.Is(lines.Err(), bufio.ErrTooLong) {
		t.Errorf("a long line gave %v", lines.Err())
	}
}

func TestReadAllStopsAtItsLimit(t *testing.T) {
	if data, err := ReadAll(strings.NewReader("four"), 4); string(data) != "four" || err != nil {
		t.Errorf("at the limit: got %q, %v", data, err)
	}
	r := strings.NewReader("fourteen")
	if _, err := ReadAll(r, 4); !errors.Is(err, ErrTooLarge) || r.Len() != 3 {
		t.Errorf("past the limit: got %v, with %d bytes unread", err, r.Len())
	}
}
