package topology

import (
	"bytes"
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

// Read returns the valid fabric that a file holds, and tells its kind from its
// content: a YAML description; the output of ibnetdiscover or iblinkinfo; a net
// file of ibsim; a .lst file; a .topo file of htsim; or Slurm's topology.conf.
// What is wrong with a dump and can be worked around goes into [Fabric].Notes.
//
// Errors begin with name and a line number, and a base file is looked for in name's directory.
func Read(name string, r io.Reader) (*Fabric, error) {
	data, err := readAll(name, r)
	if err != nil {
		return nil, err
	}
	if f, err := readDump(name, data, standardDefaults); f != nil || err != nil {
		return f, err
	}
	d := newDescription(name)
	if err := d.read(name, bytes.NewReader(data)); err != nil {
		return nil, err
	}
	f, flaw := d.finish()
	if flaw != nil {
		return nil, d.locate(flaw)
	}
	return f, nil
}

// readBaseFile reads the description or the dump that lies under another file.
func (d *description) readBaseFile(name string, r io.Reader) error {
	data, err := readAll(name, r)
	if err != nil {
		return err
	}
	f, err := readDump(name, data, d.defaults)
	if err != nil {
		return err
	}
	if f == nil {
		return d.read(name, bytes.NewReader(data))
	}
	f.Name = d.Name
	d.Fabric = *f
	d.indexPreset(position{file: name})
	return nil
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
