package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// page collects lines of text for a terminal.
type page struct{ strings.Builder }

// line adds a line. Names come from users' files, so whatever a terminal would act on is spelt out.
func (p *page) line(format string, args ...any) {
	for _, r := range fmt.Sprintf(format, args...) {
		if unicode.IsGraphic(r) {
			p.WriteRune(r)
		} else {
			p.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	p.WriteByte('\n')
}

// table adds rows of equal length, indented, with their columns aligned.
func (p *page) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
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
func number[N int | int64](n N) string { return commas(strconv.FormatInt(int64(n), 10)) }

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
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(x, 'f', places, 64), ".")
	return strings.TrimSuffix(commas(whole)+"."+strings.TrimRight(fraction, "0"), ".")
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
