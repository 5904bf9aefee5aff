// Package param reads specifications such as "roce:cc=hpcc,eta=0.9".
//
// A model asks for each parameter where it needs it, with the default and the
// meaning. So a default may depend on the fabric or on another parameter, and
// the [Set] ends up knowing every value that was used, for the results and the help.
package param

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Set is a name and the parameters given with it. A bad value yields the
// default, and the first such fault waits for [Set.Done].
type Set struct {
	Name string

	spec  string
	given []Value
	used  Values
	err   error
}

// Value is a parameter as it was used, in the form that a specification takes.
type Value struct{ Key, Text, Meaning string }

// Values are parameters in the order in which they were asked for. In JSON they are an object.
type Values []Value

// Parse splits "name:key=value,key=value".
func Parse(spec string) *Set {
	name, options, _ := strings.Cut(spec, ":")
	s := &Set{Name: strings.TrimSpace(name), spec: spec}
	for option := range strings.SplitSeq(options, ",") {
		key, text, ok := strings.Cut(option, "=")
		key, text = strings.TrimSpace(key), strings.TrimSpace(text)
		switch {
		case key == "" && !ok:
		case key == "" || text == "":
			s.Fail("%q is not of the form key=value", option)
		case strings.ContainsFunc(s.Name+key+text, unicode.IsControl): // Other errors repeat them unquoted.
			s.Fail("there is a control character in it; type it again")
		case s.Has(key):
			s.Fail("%s is given twice; keep one", key)
		default:
			s.given = append(s.given, Value{Key: key, Text: text})
		}
	}
	return s
}

// Split cuts a list of specifications at its commas. An option belongs to the
// name before it: "ib,roce:cc=none,pfc=off" is two.
func Split(list string) []string {
	var specs []string
	for part := range strings.SplitSeq(list, ",") {
		part = strings.TrimSpace(part)
		key, _, isOption := strings.Cut(part, "=")
		last := len(specs) - 1
		switch {
		case !isOption || strings.Contains(key, ":") || last < 0:
			specs = append(specs, part)
		case strings.Contains(specs[last], ":"):
			specs[last] += "," + part
		default:
			specs[last] += ":" + part
		}
	}
	return specs
}

// Has reports whether a parameter was given.
func (s *Set) Has(key string) bool { return Values(s.given).index(key) >= 0 }

// Fail notes a fault, unless there is one already.
func (s *Set) Fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%q: %w", s.spec, fmt.Errorf(format, args...))
	}
}

// Done returns the first fault, which may be a parameter that nothing asked for.
func (s *Set) Done() error {
	for _, g := range s.given {
		switch {
		case s.used.index(g.Key) >= 0:
		case len(s.used) == 0:
			s.Fail("%s takes no parameters; leave out %s", s.Name, g.Key)
		default:
			s.Fail("there is no parameter %q here; there are %s", g.Key, strings.Join(s.used.keys(), ", "))
		}
	}
	return s.err
}

// Used returns every parameter that has been asked for.
func (s *Set) Used() Values { return s.used }

// get returns a parameter, or its default. Parse says what it wants if the text is not that.
func get[T any](s *Set, key string, value T, meaning string, parse func(string) (T, error), format func(T) string) T {
	if i := Values(s.given).index(key); i >= 0 {
		if v, err := parse(s.given[i].Text); err != nil {
			s.Fail("%s: %w", key, err)
		} else {
			value = v
		}
	}
	if s.used.index(key) < 0 { // A key that is asked for again must not be in the JSON twice.
		s.used = append(s.used, Value{key, format(value), meaning})
	}
	return value
}

func (v Values) index(key string) int {
	return slices.IndexFunc(v, func(p Value) bool { return p.Key == key })
}

func (v Values) keys() []string {
	keys := make([]string, len(v))
	for i, p := range v {
		keys[i] = p.Key
	}
	return keys
}

// MarshalJSON writes an object of strings, in order.
func (v Values) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(v))
	for i, p := range v {
		key, _ := json.Marshal(p.Key) // A string cannot fail.
		text, _ := json.Marshal(p.Text)
		members[i] = fmt.Appendf(nil, "%s:%s", key, text)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte{','})), nil
}
