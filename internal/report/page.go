package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// page collects lines of text for a terminal.
type page struct{ strings.Builder }

// line adds a line.
func (p *page) line(format string, args ...any) {
	p.WriteString(visible(fmt.Sprintf(format, args...)))
	p.WriteByte('\n')
}

// visible spells out whatever a terminal would act on, since names come from users' files.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// table adds rows of equal length, indented, with their columns aligned.
func (p *page) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		var text strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&text, "  %-*s", widths[i], cell)
		}
		p.line("%s", strings.TrimRight(text.String(), " "))
	}
}

// number writes a count with commas between its thousands.
func number[N int | int64 | uint64](n N) string { return commas(strconv.FormatInt(int64(n), 10)) }

func commas(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// decimal writes x, which is not negative, to two places if it is below 10 and otherwise to one, less trailing zeros.
func decimal(x float64) string {
	places := 1
	if x < 10 {
		places = 2
	}
	return strings.TrimSuffix(strings.TrimRight(fixed(x, places), "0"), ".")
}

// fixed writes x to one place or more, so that the points of a column line up.
func fixed[X ~float64](x X, places int) string {
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(max(0, float64(x)), 'f', places, 64), ".")
	return commas(whole) + "." + fraction
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return number(n) + " " + many
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
