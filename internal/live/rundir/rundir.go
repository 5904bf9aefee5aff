//go:build linux

// Package rundir is the directory of a running fabric, which holds its control
// socket and its hosts' files. A lock on the directory says that the fabric is
// alive: the kernel drops it however the fabric ends.
package rundir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// The variables that programs inherit, so that ibfab finds their fabric from within.
const (
	EnvBase = "IBFAB_RUNTIME_DIR"
	EnvName = "IBFAB_NAME"
)

// ErrInUse says that a fabric of that name is running.
var ErrInUse = errors.New("is already up")

// Name tells a user's fabrics apart.
type Name string

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// Base returns the directory that fabrics' directories are in.
func Base() (string, error) {
	session := os.Getenv("XDG_RUNTIME_DIR")
	if !ours(session) { // as after su
		session = ""
	}
	base, err := filepath.Abs(cmp.Or(os.Getenv(EnvBase), session, os.TempDir()))
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	if err != nil {
		return "", fmt.Errorf("%w; set %s to a directory that you can write to", err, EnvBase)
	}
	return base, nil
}

func ours(dir string) bool {
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid()
}

func prefix() string { return fmt.Sprintf("ibfab-%d-", os.Geteuid()) }

func (n Name) path() (string, error) {
	if !validName.MatchString(string(n)) {
		return "", fmt.Errorf("%q cannot name a fabric; use up to 64 letters, digits, '_', '.' and '-'", n)
	}
	base, err := Base()
	return filepath.Join(base, prefix()+string(n)), err
}

// Dir is an open fabric directory.
type Dir struct{ *os.File }

// Open opens the directory of a fabric, if it is this user's alone.
func Open(name Name) (Dir, error) {
	path, err := name.path()
	if err != nil {
		return Dir{}, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return Dir{}, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil || int(st.Uid) != os.Geteuid() || st.Mode&0o077 != 0 {
		f.Close()
		return Dir{}, fmt.Errorf("%s is not yours alone; remove it, or set %s to another directory", path, EnvBase)
	}
	return Dir{f}, nil
}

// Claim makes and locks the directory of a new fabric.
func Claim(name Name) (Dir, error) {
	path, err := name.path()
	if err != nil {
		return Dir{}, err
	}
	// Another ibfab that is clearing up may hold the lock for a moment, or remove the directory.
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		created := os.Mkdir(path, 0o700)
		if created != nil && !errors.Is(created, os.ErrExist) {
			return Dir{}, fmt.Errorf("%w; set %s to a directory that you can write to", created, EnvBase)
		}
		d, err := Open(name)
		switch {
		case errors.Is(err, os.ErrNotExist):
			continue
		case err != nil:
			return Dir{}, err
		}
		locked := d.lock()
		if locked && created == nil {
			return d, nil
		}
		serving := !locked && unix.Access(d.Socket(), unix.F_OK) == nil
		if locked {
			d.clear()
		}
		if d.Close(); serving {
			break
		}
	}
	return Dir{}, fmt.Errorf("fabric %q %w", name, ErrInUse)
}

// lock reports whether it has got the lock of a directory that is still in its place.
func (d Dir) lock() bool {
	return unix.Flock(int(d.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && d.inPlace()
}

func (d Dir) inPlace() bool {
	open, err := d.Stat()
	named, missing := os.Lstat(d.Name())
	return err == nil && missing == nil && os.SameFile(open, named)
}

// Socket returns the path of the control socket. It leads through the open
// directory, as a socket's address has room for only 108 bytes.
func (d Dir) Socket() string { return proc.Self().FDPath(int(d.Fd())) + "/control" }

// Remove removes a directory that the caller has claimed, unless that has been done.
func (d Dir) Remove() {
	if d.inPlace() {
		_ = os.RemoveAll(d.Name()) // What stays is tried again at the next start.
	}
}

// Sweep clears away what killed fabrics have left, and returns the names of the others.
func Sweep() (running []Name) {
	base, err := Base()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(base)
	for _, e := range entries {
		name, ok := strings.CutPrefix(e.Name(), prefix())
		if !ok {
			continue
		}
		if d, err := Open(Name(name)); err == nil {
			if d.lock() {
				d.clear()
			} else {
				running = append(running, Name(name))
			}
			d.Close()
		}
	}
	return running
}

func (d Dir) clear() {
	d.killStrays()
	d.Remove()
}
