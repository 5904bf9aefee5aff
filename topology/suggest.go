package topology

import (
	"fmt"
	"strings"
)

// unknownWord reports a word that is not among the known ones, and lists those.
func unknownWord(what, word string, known []string) error {
	return fmt.Errorf("unknown %s %s%s; use one of: %s", what, quote(word), suggest(word, known), strings.Join(known, ", "))
}

// suggest returns " (did you mean ...?)" if word looks like a slip for a known word.
func suggest(word string, known []string) string {
	if len(word) > maxNameLen {
		return ""
	}
	best, limit := "", min(2, (len(word)+1)/2)
	for _, k := range known {
		if d := editDistance(strings.ToLower(word), strings.ToLower(k)); d <= limit {
			best, limit = k, d-1
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// editDistance is Levenshtein's, over bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
