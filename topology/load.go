package topology

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Load returns the valid fabric that spec names, which is one of:
//
//   - a preset with its options, such as "fattree:hosts=1024,radix=16";
//   - the empty string, for the preset "small";
//   - the path of a file, which is read as by [Read];
//   - "-", for standard input.
//
// A preset wins over a file of the same name. Write "./small" for the file.
func Load(spec string) (*Fabric, error) {
	switch spec {
	case "":
		spec = defaultPreset
	case "-":
		return Read("stdin", os.Stdin)
	}
	if p, ok := findPreset(spec); ok {
		b := newBuilder(spec)
		if err := p.build(b, spec); err != nil {
			return nil, err
		}
		f, flaw := b.finish()
		if flaw != nil {
			return nil, flaw.err
		}
		return f, nil
	}
	file, err := os.Open(spec)
	if err != nil {
		return nil, cannotOpen(spec, spec, err)
	}
	defer func() { _ = file.Close() }()
	return Read(spec, file)
}

// Read returns the valid fabric that a YAML description holds. Errors begin
// with name and a line number, and a base file is looked for in name's directory.
func Read(name string, r io.Reader) (*Fabric, error) {
	d := newDescription(name)
	if err := d.read(name, r); err != nil {
		return nil, err
	}
	f, flaw := d.finish()
	if flaw != nil {
		return nil, d.locate(flaw)
	}
	return f, nil
}

// cannotOpen explains why spec, which is no preset, is no file at path either.
func cannotOpen(spec, path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	name, _ := splitSpec(spec)
	return &notFoundError{fmt.Sprintf("%s is neither a file nor a preset%s; give the path of a description, or one of: %s",
		quote(path), suggest(name, presetNames()), strings.Join(presetNames(), ", "))}
}

type notFoundError struct{ text string }

func (e *notFoundError) Error() string { return e.text }
func (e *notFoundError) Unwrap() error { return fs.ErrNotExist }
