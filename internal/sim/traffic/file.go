package traffic

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/textfile"
	"github.com/ibfab/ibfab/internal/wire"
)

const (
	maxFileSize = 256 << 20 // 64 bytes for each of MaxFlows
	maxWords    = 32        // more than any line that is right
)

// file is the text of a file of flows or of sizes.
type file struct{ name, text string }

func open(path string) (file, error) {
	f, r := file{name: "stdin"}, os.Stdin
	if path != "-" {
		var err error
		if r, err = os.Open(path); err != nil {
			return f, err
		}
		defer func() { _ = r.Close() }()
		f.name = path
	}
	if info, err := r.Stat(); err == nil && info.IsDir() {
		return f, f.errorf(0, "this is a directory; name a file in it")
	}
	data, err := textfile.ReadAll(r, maxFileSize)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("the file is larger than %d MiB; split it into several runs", maxFileSize>>20)
	}
	if err != nil {
		return f, f.errorf(0, "%w", err)
	}
	f.text = textfile.Plain(data)
	return f, nil
}

// errorf blames a line or, for line 0, the whole file.
func (f file) errorf(line int, format string, args ...any) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", f.name, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s:%d: %w", f.name, line, fmt.Errorf(format, args...))
}

// lines yields the number and the words of each line that has more than a comment. The words last until the next.
func (f file) lines() iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		number, words := 0, make([]string, 0, maxWords)
		for line := range strings.Lines(f.text) {
			number++
			line, _, _ = strings.Cut(line, "#")
			words = words[:0]
			for word := range strings.FieldsSeq(line) {
				if words = append(words, word); len(words) == maxWords {
					break
				}
			}
			if len(words) > 0 && !yield(number, words) {
				return
			}
		}
	}
}

// flows tells a file's format from its first line, and reads it.
func (f file) flows() (Source, error) {
	const remedy = `give an htsim .cm file, which begins with "Nodes", or an HPCC flow file, which begins with the number of flows`
	for line, words := range f.lines() {
		_, isNumber := decimal(words[0], math.MaxFloat64)
		switch {
		case isNumber && len(words) == 1:
			return f.hpcc()
		case isNumber && len(words) == 2:
			return nil, f.errorf(line, "this looks like a distribution of sizes; give it as poisson:sizes=%s", f.name)
		case beginsMatrix(words[0]):
			return f.matrix()
		case strings.HasPrefix(f.text, "\x1f"):
			return nil, f.errorf(0, "the file is compressed; unpack it first")
		}
		return nil, f.errorf(line, "%s begins no file of flows; %s", quote(words...), remedy)
	}
	return nil, f.errorf(0, "the file is empty; %s", remedy)
}

// quote makes a file's words fit for a terminal.
func quote(words ...string) string { return fmt.Sprintf("%.60q", strings.Join(words, " ")) }

// decimal reads a number from 0 to most, which may have a fraction or an exponent.
func decimal(text string, most float64) (float64, bool) {
	v, err := strconv.ParseFloat(text, 64)
	return v, err == nil && v >= 0 && v <= most
}

// numbers reads the numbers of a line. Its first fault waits in err, so a line is checked once.
type numbers struct{ err error }

func (n *numbers) fail(format string, args ...any) {
	if n.err == nil {
		n.err = fmt.Errorf(format, args...)
	}
}

func (n *numbers) whole(what, text string, least, most int64) int64 {
	v, err := strconv.ParseInt(text, 10, 64)
	if err != nil || v < least || v > most {
		n.fail("%s is %s; write a whole number from %d to %d", what, quote(text), least, most)
		return least
	}
	return v
}

func (n *numbers) ends(from, to string) (Rank, Rank) {
	a, b := n.whole("the sender", from, 0, math.MaxInt32-1), n.whole("the receiver", to, 0, math.MaxInt32-1)
	if a == b {
		n.fail("node %d sends to itself; remove the flow, or change an end", a)
	}
	return Rank(a), Rank(b)
}

func (n *numbers) size(text string) wire.Bytes {
	return wire.Bytes(n.whole("the size", text, 1, int64(param.MaxBytes)))
}

func (n *numbers) start(text string, unit event.Time, units string) event.Time {
	v, ok := decimal(text, float64(param.MaxTime/unit))
	if !ok {
		n.fail("the start is %s; write a number of %s from 0 to %d", quote(text), units, param.MaxTime/unit)
		return 0
	}
	return event.Time(math.Round(v * float64(unit)))
}
