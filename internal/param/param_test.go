package param

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// model has a parameter of each kind.
type model struct {
	size     wire.Bytes
	time     event.Time
	rate     topology.Rate
	n        int
	share    float64
	text, cc string
	pfc      bool
	lanes    string
}

func ask(s *Set) model {
	return model{
		size:  s.Bytes("size", 4096, 1, MaxBytes, ""),
		time:  s.Time("time", event.Microsecond, 0, ""),
		rate:  s.Rate("rate", 100e9, ""),
		n:     s.Int("n", 1, -5, 5, ""),
		share: s.Number("share", 0.5, 0, 1, ""),
		text:  s.Text("text", "x", ""),
		cc:    s.Choice("cc", "none", []string{"none", "hpcc"}, ""),
		pfc:   s.Switch("pfc", true, ""),
		lanes: fmt.Sprint(s.Ints("lanes", nil, 3, 7, "")),
	}
}

func specOf(s *Set) string {
	spec := "m:"
	for _, v := range s.Used() {
		spec += v.Key + "=" + v.Text + ","
	}
	return spec
}

func TestValuesAreRecordedInOneSpelling(t *testing.T) {
	for given, want := range map[string]string{
		"size=4096": "4KiB", "size=4k": "4KiB", "size=4KB": "4KB", "size=1M": "1MiB", "size=2 MB": "2MB", "size=1.5G": "1536MiB",
		"size=1e6": "1MB", "size=7B": "7", "size=1T": "1TiB",
		"time=0": "0", "time=1500ns": "1.5us", "time=0.5us": "500ns", "time=2µs": "2us", "time=2μs": "2us", "time=1000ms": "1s",
		"rate=400Gb/s": "400G", "rate=2.5G": "2500M", "rate=1T": "1000G", "rate=50Mbps": "50M",
		"n=-5": "-5", "n=+2": "2",
		"share=25%": "0.25", "share=57%": "0.57", "share=0.07%": "0.0007", "share=1e-3": "0.001", "share=-0": "0",
		"text=a=b:c": "a=b:c", "cc=HPCC": "hpcc", "pfc=No": "off", "pfc=1": "on",
		"lanes=0/7/7": "0/7/7", "lanes=none": "none", "lanes=None": "none",
	} {
		s := Parse("m: " + given + " ,")
		ask(s)
		key, _, _ := strings.Cut(given, "=")
		if got := s.Used()[s.Used().index(key)].Text; got != want || s.Done() != nil {
			t.Errorf("%s: got %q, %v; want %q", given, got, s.Done(), want)
		}
	}
}

func TestFaultsLeaveTheDefaults(t *testing.T) {
	defaults := ask(Parse("m"))
	for given, want := range map[string]string{
		"size":           `"size" is not of the form key=value`,
		"size=":          "not of the form",
		"=1":             "not of the form",
		"n=1,n=2":        "n is given twice",
		"sise=1":         `no parameter "sise" here; there are size, time, rate,`,
		"size=0":         "size: 0 is out of range; use 1 to 1TiB",
		"size=1e300":     "out of range",
		"size=-1":        "not a size",
		"size=NaN":       "not a size",
		"size=inf":       "not a size",
		"size=K":         "not a size",
		"time=5":         "not a time",
		"time=3601s":     "use 0 to 3600s",
		"rate=100":       "not a rate",
		"rate=0":         "out of range",
		"n=1.5":          "not a whole number",
		"share=50":       "use 0 to 1",
		"share=%":        "not a number",
		"cc=reno":        "use one of none, hpcc",
		"pfc=maybe":      "neither on nor off",
		"lanes=8":        "not a list",
		"lanes=0/1/2/3":  "up to 3 numbers",
		"n=x,size=wrong": "not a size", // the first that is asked for
	} {
		s := Parse("m:" + given)
		if got := ask(s); got != defaults {
			t.Errorf("%s: got %+v", given, got)
		}
		if err := s.Done(); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), `"m:`+given+`": `) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
	if err := Parse("ideal:n=1").Done(); err == nil || !strings.Contains(err.Error(), "ideal takes no parameters") {
		t.Errorf("got %v", err)
	}
}

func TestJSONHasEachKeyOnceAndInOrder(t *testing.T) {
	s := Parse(`m:b="`)
	for range 2 {
		s.Text("b", "", "")
		s.Int("a", 1, 0, 1, "")
	}
	if got, err := json.Marshal(s.Used()); string(got) != `{"b":"\"","a":"1"}` || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestSplit(t *testing.T) {
	for list, want := range map[string][]string{
		"ib, roce,ue":                     {"ib", "roce", "ue"},
		"roce,roce:cc=none,pfc=off,ue":    {"roce", "roce:cc=none,pfc=off", "ue"},
		"roce,cc=none,pfc=off,ue:cc=none": {"roce:cc=none,pfc=off", "ue:cc=none"},
	} {
		if got := Split(list); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestFormatThenParse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Round numbers are the ones that get units.
		draw := func(name string, least, most int64) int64 {
			v := rapid.Int64Range(least, most).Draw(t, name)
			return max(least, v-v%rapid.SampledFrom([]int64{1, 1e3, 1e6, 1e9, 1e12, 1 << 10, 1 << 20, 1 << 30}).Draw(t, "unit"))
		}
		want := ask(Parse("m"))
		want.size = wire.Bytes(draw("size", 1, int64(MaxBytes)))
		want.time = event.Time(draw("time", 0, int64(MaxTime)))
		want.rate = topology.Rate(draw("rate", int64(minRate), int64(maxRate)))
		want.share = rapid.Float64Range(0, 1).Draw(t, "share")
		s := Parse(fmt.Sprintf("m:size=%s,time=%s,rate=%s,share=%s", FormatBytes(want.size), FormatTime(want.time), FormatRate(want.rate), formatNumber(want.share)))
		if got := ask(s); got != want || s.Done() != nil {
			t.Fatalf("got %+v, %v; want %+v", got, s.Done(), want)
		}
	})
}

// FuzzParse requires that what a set records gives the same values again, and that its errors are fit to print.
func FuzzParse(f *testing.F) {
	f.Add("m:size=1.5M,time=2us,rate=25G,n=3,share=5%,text=a,cc=hpcc,pfc=off,lanes=0/1")
	f.Add("ib,roce:n=1,n=2,=,")
	f.Add("m:\x1b=1,\x1b=2")
	f.Add("m:size=0\nK")
	f.Fuzz(func(t *testing.T, list string) {
		for _, spec := range Split(list) {
			s := Parse(spec)
			want := ask(s)
			for _, err := range []error{s.Done(), Parse(spec).Done()} {
				if err != nil && strings.ContainsFunc(err.Error(), func(c rune) bool { return c < ' ' }) {
					t.Fatalf("the error has a control character: %q", err)
				}
			}
			again := Parse(specOf(s))
			if got := ask(again); got != want || again.Done() != nil {
				t.Fatalf("%q gave %+v, and %q gave %+v, %v", spec, want, specOf(s), got, again.Done())
			}
		}
	})
}
