package param

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// The limits of every size, time and rate. Sums of a few of them do not overflow.
const (
	MaxBytes = 1 << 10 * wire.GiB
	MaxTime  = 3600 * event.Second

	minRate, maxRate topology.Rate = 1e6, 100e12
)

func ranged[T cmp.Ordered](s *Set, key string, value, least, most T, meaning string, parse func(string) (T, error), format func(T) string) T {
	return get(s, key, value, meaning, func(text string) (T, error) {
		v, err := parse(text)
		if err == nil && (v < least || v > most) {
			err = fmt.Errorf("%s is out of range; use %s to %s", text, format(least), format(most))
		}
		return v, err
	}, format)
}

// Bytes returns a size.
func (s *Set) Bytes(key string, value, least, most wire.Bytes, meaning string) wire.Bytes {
	return ranged(s, key, value, least, most, meaning, ParseBytes, FormatBytes)
}

// Time returns a span of time.
func (s *Set) Time(key string, value, least event.Time, meaning string) event.Time {
	return ranged(s, key, value, least, MaxTime, meaning, ParseTime, FormatTime)
}

// Rate returns a number of bits a second.
func (s *Set) Rate(key string, value topology.Rate, meaning string) topology.Rate {
	return ranged(s, key, value, minRate, maxRate, meaning, parseRate, FormatRate)
}

// Int returns a whole number.
func (s *Set) Int(key string, value, least, most int, meaning string) int {
	return ranged(s, key, value, least, most, meaning, parseInt, strconv.Itoa)
}

// Number returns a number, which may be written as a percentage.
func (s *Set) Number(key string, value, least, most float64, meaning string) float64 {
	return ranged(s, key, value, least, most, meaning, parseNumber, formatNumber)
}

// Text returns a parameter as it was written.
func (s *Set) Text(key, value, meaning string) string {
	return get(s, key, value, meaning, func(text string) (string, error) { return text, nil }, strings.Clone)
}

// Choice returns one of some words.
func (s *Set) Choice(key, value string, words []string, meaning string) string {
	all := strings.Join(words, ", ")
	return get(s, key, value, meaning+": "+all, func(text string) (string, error) {
		if word := strings.ToLower(text); slices.Contains(words, word) {
			return word, nil
		}
		return "", fmt.Errorf("%q is unknown; use one of %s", text, all)
	}, strings.Clone)
}

// Switch returns a parameter that is on or off.
func (s *Set) Switch(key string, on bool, meaning string) bool {
	return get(s, key, on, meaning, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "on", "true", "yes", "1":
			return true, nil
		case "off", "false", "no", "0":
			return false, nil
		}
		return false, fmt.Errorf("%q is neither on nor off", text)
	}, func(on bool) string {
		if on {
			return "on"
		}
		return "off"
	})
}

// Ints returns a list such as 0/1/1 of up to n numbers from 0 to most. The empty list is "none".
func (s *Set) Ints(key string, value []int, n, most int, meaning string) []int {
	return get(s, key, value, meaning, func(text string) (list []int, err error) {
		if strings.EqualFold(text, "none") {
			return nil, nil
		}
		for part := range strings.SplitSeq(text, "/") {
			v, err := strconv.Atoi(part)
			if err != nil || v < 0 || v > most || len(list) == n {
				return nil, fmt.Errorf("%q is not a list such as 0/1 of up to %d numbers from 0 to %d", text, n, most)
			}
			list = append(list, v)
		}
		return list, nil
	}, func(list []int) string {
		return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", "/"), "none")
	})
}
