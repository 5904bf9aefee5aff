package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// outputFile is a file that a flag names, and that is written once, at the end.
// A regular file is replaced whole, or left as it was.
type outputFile struct {
	name   string      // as it was given
	stream *os.File    // of what cannot be replaced: a pipe, a device, or ibfab's own output
	path   string      // otherwise, with links followed
	old    fs.FileInfo // nil if there is no file yet
}

// openOutput finds out now whether a file can be written, and leaves nothing behind for an interrupt to strand.
func openOutput(name string) (*outputFile, error) {
	o := &outputFile{name: name}
	return o, o.explain(o.open())
}

func (o *outputFile) open() (err error) {
	if o.name == "-" {
		o.stream = os.Stdout
		return nil
	}
	if o.old, err = os.Stat(o.name); err == nil {
		// Replacing the file behind /dev/stdout would lose what else goes there.
		for _, own := range []*os.File{os.Stdout, os.Stderr} {
			if info, err := own.Stat(); err == nil && os.SameFile(info, o.old) {
				o.stream = own
				return nil
			}
		}
		f, err := os.OpenFile(o.name, os.O_WRONLY, 0)
		if err != nil || !o.old.Mode().IsRegular() {
			o.stream = f
			return err
		}
		f.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	o.path = followLinks(o.name)
	f, err := o.createTemporary()
	if err != nil {
		return err
	}
	f.Close()
	return os.Remove(f.Name())
}

// followLinks also follows a link to a file that is not there yet. The caller has ruled out a loop.
func followLinks(path string) string {
	for {
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			target = dir + target // not Join, whose cleaning of ".." is wrong past a link
		}
		path = target
	}
}

// createTemporary is not os.CreateTemp, whose files only their owner can read.
func (o *outputFile) createTemporary() (*os.File, error) {
	dir, _ := filepath.Split(o.path)
	return os.OpenFile(dir+".ibfab-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (o *outputFile) write(content func(io.Writer) error) error {
	if o.stream != nil {
		return o.explain(content(o.stream))
	}
	f, err := o.createTemporary()
	if err != nil {
		return o.explain(err)
	}
	if o.old != nil {
		_ = f.Chmod(o.old.Mode().Perm()) // Some file systems have no modes.
	}
	if err = cmp.Or(content(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), o.path)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return o.explain(err)
}

// explain names the user's file, and not the temporary one.
func (o *outputFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %q: %w; choose another path", o.name, cmp.Or(errors.Unwrap(err), err))
}
