package traffic

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"sort"
	"strings"
	"unicode"

	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
)

// distribution is a cumulative distribution of sizes, linear between its points. Its shares run from 0 to 1.
type distribution []point

type point struct{ size, share float64 }

func fixed(size wire.Bytes) distribution { return distribution{{float64(size), 0}, {float64(size), 1}} }

func (d distribution) mean() float64 {
	var sum float64
	for i, p := range d[1:] {
		sum += (d[i].size + p.size) / 2 * (p.share - d[i].share)
	}
	return max(sum, 1)
}

// quantile returns the size that a share of the flows, less than 1, do not exceed.
func (d distribution) quantile(share float64) wire.Bytes {
	i := sort.Search(len(d), func(i int) bool { return d[i].share > share })
	low, high := d[i-1], d[i]
	return max(1, wire.Bytes(math.Round(low.size+(share-low.share)/(high.share-low.share)*(high.size-low.size))))
}

// loadSizes returns what the parameter "sizes" names, or nil.
func loadSizes(s *param.Set) (distribution, error) {
	text := sizesText(s)
	if text == noSizes {
		return nil, nil
	}
	if size, err := param.ParseBytes(text); err == nil {
		if size < 1 || size > param.MaxBytes {
			return nil, fmt.Errorf("sizes=%s is out of range; use 1 to %s", text, param.FormatBytes(param.MaxBytes))
		}
		return fixed(size), nil
	}
	f, err := open(text)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("sizes=%q is neither a file nor a size; give the path of a cumulative distribution, or a size such as 64K", text)
	}
	if err != nil {
		return nil, err
	}
	return f.distribution()
}

// distribution reads lines of a size and a cumulative share, under an optional heading.
func (f file) distribution() (distribution, error) {
	f.text = strings.NewReplacer(",", " ", ";", " ").Replace(f.text) // as a spreadsheet saves them
	var d distribution
	last := 0
	for line, words := range f.lines() {
		if last == 0 && unicode.IsLetter([]rune(words[0])[0]) {
			last = line
			continue
		}
		p, err := parsePoint(words)
		switch {
		case err != nil:
			return nil, f.errorf(line, "%w", err)
		case len(d) == 0:
			d = append(d, point{p.size, 0}) // The first share, if any, is all of the first size.
		case p.size < d[len(d)-1].size || p.share < d[len(d)-1].share:
			return nil, f.errorf(line, "the size or the share is less than on line %d; sort by size, and add the shares up", last)
		}
		d, last = append(d, p), line
	}
	if len(d) == 0 {
		return nil, f.errorf(0, `there are no sizes in it; write lines of a size and a cumulative share, such as "4000 22.9"`)
	}
	end := d[len(d)-1]
	if end.share != 1 && end.share != 100 {
		return nil, f.errorf(last, "the shares end at %g; the file may be cut short, so end it at 100, or at 1", end.share)
	}
	if end.size < 1 {
		return nil, f.errorf(last, "every size is less than a byte; give sizes in bytes")
	}
	for i := range d {
		d[i].share /= end.share
	}
	return d, nil
}

func parsePoint(words []string) (point, error) {
	if len(words) != 2 {
		return point{}, fmt.Errorf(`%s is not a size and a cumulative share; write two numbers, as in "4000 22.9"`, quote(words...))
	}
	size, ok := decimal(words[0], float64(param.MaxBytes))
	if !ok {
		return point{}, fmt.Errorf("%s is not a size; write a number of bytes up to %d", quote(words[0]), param.MaxBytes)
	}
	share, ok := decimal(strings.TrimSuffix(words[1], "%"), 100)
	if !ok {
		return point{}, fmt.Errorf("%s is not a share; write a number from 0 to 100", quote(words[1]))
	}
	return point{size, share}, nil
}
