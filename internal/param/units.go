package param

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

type unit struct {
	suffix string
	scale  float64
}

// Each list starts with the units that are written, largest first.
var (
	sizeUnits = []unit{
		{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"KB", 1e3}, {"", 1},
		{"B", 1}, {"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}, {"T", 1 << 40}, // bare letters are binary, as in perftest
	}
	timeUnits = []unit{{"s", 1e12}, {"ms", 1e9}, {"us", 1e6}, {"ns", 1e3}, {"ps", 1}, {"µs", 1e6}}
	rateUnits = []unit{{"G", 1e9}, {"M", 1e6}, {"K", 1e3}, {"b/s", 1}, {"T", 1e12}, {"Tb/s", 1e12}, {"Gb/s", 1e9}, {"Mb/s", 1e6}, {"Gbps", 1e9}, {"Mbps", 1e6}}
)

// quantity reads a number that is not negative, and its unit. Zero needs none.
func quantity(text string, units []unit) (float64, bool) {
	for _, u := range units {
		cut := len(text) - len(u.suffix)
		if cut <= 0 || !strings.EqualFold(text[cut:], u.suffix) {
			continue
		}
		if v, err := strconv.ParseFloat(strings.TrimSpace(text[:cut]), 64); err == nil && v >= 0 && !math.IsInf(v, 1) {
			return min(math.Abs(v)*u.scale, 1<<62), true // beyond every range, and within an int64
		}
	}
	return 0, text == "0"
}

// written gives v in the largest unit that leaves it whole.
func written(v int64, units []unit) string {
	for _, u := range units {
		if scale := int64(u.scale); v != 0 && v%scale == 0 {
			return fmt.Sprint(v/scale, u.suffix)
		}
	}
	return "0"
}

// ParseBytes reads a size such as 4096, 4K, 1MiB or 2MB.
func ParseBytes(text string) (wire.Bytes, error) {
	v, ok := quantity(text, sizeUnits)
	if !ok {
		return 0, fmt.Errorf("%q is not a size; write it as 4096, 4K, 1MiB or 2MB", text)
	}
	return wire.Bytes(math.Round(v)), nil
}

// FormatBytes writes a size exactly.
func FormatBytes(n wire.Bytes) string { return written(int64(n), sizeUnits) }

// ParseTime reads a time such as 500ns, 2us or 1s.
func ParseTime(text string) (event.Time, error) {
	v, ok := quantity(text, timeUnits)
	if !ok {
		return 0, fmt.Errorf("%q is not a time; write it as 500ns, 2us or 1s", text)
	}
	return event.Time(math.Round(v)), nil
}

// FormatTime writes a time exactly.
func FormatTime(t event.Time) string {
	for _, u := range timeUnits {
		if v := float64(t) / u.scale; v >= 1 && t < event.Second { // Up to there, a float has digits to spare.
			return strconv.FormatFloat(v, 'f', -1, 64) + u.suffix
		}
	}
	return written(int64(t), timeUnits)
}

func parseRate(text string) (topology.Rate, error) {
	v, ok := quantity(text, rateUnits)
	if !ok {
		return 0, fmt.Errorf("%q is not a rate; write it in bits a second, as 100G or 50M", text)
	}
	return topology.Rate(math.Round(v)), nil
}

// FormatRate writes a rate exactly.
func FormatRate(r topology.Rate) string { return written(int64(r), rateUnits) }

func parseInt(text string) (int, error) {
	v, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return v, nil
}

func parseNumber(text string) (float64, error) {
	v, ok := quantity(text, []unit{{"", 1}, {"%", 1}})
	if !ok {
		return 0, fmt.Errorf("%q is not a number of 0 or more; write it as 0.25 or 25%%", text)
	}
	if strings.HasSuffix(text, "%") { // Dividing would record 0.07% as 0.0007000000000000001.
		return strconv.ParseFloat(strconv.FormatFloat(v, 'f', -1, 64)+"e-2", 64)
	}
	return v, nil
}

func formatNumber(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }
