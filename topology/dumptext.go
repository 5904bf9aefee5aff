package topology

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
)

const maxDumpSize = 256 << 20

// terminalNoise matches what a terminal acts on and does not show: colours and
// cursor moves, window titles, character sets, and the prompts of pagers.
var terminalNoise = regexp.MustCompile(`^(\x1b\[[0-9;]*[mK])*(lines \d+-\d+(/\d+)?( \d+%)?|\(END\)|:$|:\x1b\[K)|-- ?(More|MORE) ?--(\(\d+%\))?` +
	`|\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[()].|[=>78M])`)

// dumpLines yields the lines of a dump that are not blank, as a terminal would
// show them. They are numbered as grep numbers them, so a bare carriage return
// ends a line and does not count, unless the file has no other line ends.
func dumpLines(text string) iter.Seq2[int, string] {
	end := "\n"
	if !strings.Contains(strings.TrimRight(text, "\n"), end) {
		end = "\r"
	}
	return func(yield func(int, string) bool) {
		number := 0
		for whole := range strings.SplitSeq(text, end) {
			number++
			for line := range strings.SplitSeq(whole, "\r") {
				if line = cleanLine(line); line != "" && !yield(number, line) {
					return
				}
			}
		}
	}
}

func cleanLine(line string) string {
	line = strings.TrimSpace(line)
	plain := !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, "lines ") && line != "(END)" && line != ":"
	for i := 0; plain && i < len(line); i++ {
		plain = line[i] >= ' ' && line[i] <= '~' || line[i] == '\t'
	}
	if plain {
		return line
	}
	var shown []rune
	for _, c := range terminalNoise.ReplaceAllString(line, "") {
		switch {
		case c == '\b':
			shown = shown[:max(len(shown)-1, 0)]
		case unicode.IsSpace(c):
			shown = append(shown, ' ')
		case c == '“' || c == '”':
			shown = append(shown, '"')
		case c == '–' || c == '—':
			shown = append(shown, '-')
		case c == '‘' || c == '’':
			shown = append(shown, '\'')
		case !unicode.IsControl(c) && !unicode.Is(unicode.Cf, c):
			shown = append(shown, c)
		}
	}
	return strings.TrimSpace(string(shown))
}
