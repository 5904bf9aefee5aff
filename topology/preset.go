package topology

import (
	"fmt"
	"slices"
	"strings"
)

// A preset generates a family of fabrics.
type preset struct {
	name     string
	generate func() generator
}

// A generator holds the options of one preset, and builds what they describe.
type generator interface {
	options() []option
	build(*builder) error
}

// An option is one key of a preset or of a mapping in a file.
type option struct {
	key string
	set func(text string) error
}

// into makes the option that parses its text and stores the result.
func into[T any](key string, dst *T, parse func(string) (T, error)) option {
	return option{key, func(text string) (err error) {
		*dst, err = parse(text)
		return err
	}}
}

// noting makes an option record that it was given.
func (o option) noting(given *bool) option {
	return option{o.key, func(text string) error {
		*given = true
		return o.set(text)
	}}
}

// between returns a parser of whole numbers.
func between(lowest, highest int) func(string) (int, error) {
	return func(text string) (int, error) { return parseCount(text, lowest, highest) }
}

func optionKeys(options []option) []string {
	keys := make([]string, len(options))
	for i, o := range options {
		keys[i] = o.key
	}
	return keys
}

const defaultPreset = "small"

var presets = []preset{
	{"small", func() generator { return small{} }},
	{"fattree", func() generator { return newFatTree(defaultRadix) }},
	{dgxH100.name, dgxH100.cluster},
	{dgxA100.name, dgxA100.cluster},
	{dgxB200.name, dgxB200.cluster},
	{"dragonfly", func() generator { return &dragonfly{groups: 9, switches: 4} }},
	{"torus", func() generator { return &torus{dims: []int{4, 4, 4}} }},
	{"direct", func() generator { return backToBack{} }},
}

func presetNames() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.name
	}
	return names
}

// splitSpec parts "fattree:hosts=64" or "small,speed=hdr" into a name and options.
func splitSpec(spec string) (name, options string) {
	if i := strings.IndexAny(spec, ":,"); i >= 0 {
		return spec[:i], spec[i+1:]
	}
	return spec, ""
}

func findPreset(spec string) (preset, bool) {
	name, _ := splitSpec(spec)
	i := slices.Index(presetNames(), name)
	if i < 0 {
		return preset{}, false
	}
	return presets[i], true
}

// build adds the fabric that spec describes to an empty builder.
func (p preset) build(b *builder, spec string) error {
	g := p.generate()
	_, text := splitSpec(spec)
	err := setOptions(text, slices.Concat(g.options(), defaultOptions(&b.defaults)))
	if err == nil {
		err = g.build(b)
	}
	if err != nil {
		return fmt.Errorf("preset %s: %w", p.name, err)
	}
	return nil
}

// defaultOptions are the keys that every preset shares with the defaults of a file.
func defaultOptions(d *defaults) []option {
	return append(linkOptions(d), into("switch-latency", &d.switchLatency, parseLatency))
}

// setOptions sets options in their own order, so that "width=2,speed=hdr" keeps its width.
func setOptions(text string, options []option) error {
	keys := optionKeys(options)
	values := make([]string, len(options))
	for item := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, value, _ := strings.Cut(item, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		i := slices.Index(keys, key)
		switch {
		case i < 0:
			return unknownWord("option", key, keys)
		case value == "":
			return fmt.Errorf("option %s has no value; write %[1]s=VALUE", key)
		case values[i] != "":
			return fmt.Errorf("option %s is given twice; remove one", key)
		}
		values[i] = value
	}
	for i, o := range options {
		if values[i] == "" {
			continue
		}
		if err := o.set(values[i]); err != nil {
			return fmt.Errorf("%s: %w", o.key, err)
		}
	}
	return nil
}
