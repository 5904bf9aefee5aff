package ibfab_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ibfab/ibfab"

func TestNoInternalTypeIsPublic(t *testing.T) {
	public := []string{module, module + "/verbs", module + "/topology"}
	load := compiled(t, public)
	for _, path := range public {
		for _, leak := range leaks(must(load.Import(path))) {
			t.Error(leak)
		}
	}
	// A check that could find nothing would pass too. This package is full of internal types.
	found := leaks(must(load.Import(module + "/internal/live")))
	if want := "live.Engine.Fabric mentions " + module + "/internal/fabric.Fabric"; !slices.Contains(found, want) {
		t.Errorf("the check misses that %s; it finds %q", want, found)
	}
}

// compiled imports packages and their dependencies from the build cache.
func compiled(t *testing.T, paths []string) types.Importer {
	args := append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}, paths...)
	list := exec.CommandContext(t.Context(), "go", args...)
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	files := make(map[string]string)
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// leaks lists the internal types that a package's exported names lead to.
func leaks(pkg *types.Package) []string {
	w := walker{pkg: pkg, seen: make(map[*types.Named]bool)}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			w.walk(pkg.Name()+"."+name, object.Type())
		}
	}
	return w.leaks
}

type walker struct {
	pkg   *types.Package
	seen  map[*types.Named]bool
	leaks []string
}

func (w *walker) walk(where string, typ types.Type) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Basic, *types.TypeParam:
	case *types.Named:
		w.walkNamed(where, typ)
	case *types.Map:
		w.walk(where, typ.Key())
		w.walk(where, typ.Elem())
	case interface{ Elem() types.Type }:
		w.walk(where, typ.Elem())
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(typ.Params().Variables()), typ.Results().Variables()) {
			w.walk(where, v.Type())
		}
	case *types.Struct:
		for field := range typ.Fields() {
			if field.Exported() || field.Embedded() { // Embedding passes on exported fields and methods.
				w.walk(where+"."+field.Name(), field.Type())
			}
		}
	case *types.Interface:
		for method := range typ.Methods() {
			w.walk(where+"."+method.Name(), method.Type())
		}
	default:
		w.leaks = append(w.leaks, where+" has a kind of type that this test cannot check: "+typ.String())
	}
}

func (w *walker) walkNamed(where string, typ *types.Named) {
	for arg := range typ.TypeArgs().Types() {
		w.walk(where, arg)
	}
	switch owner := typ.Obj().Pkg(); {
	case owner == w.pkg && !w.seen[typ]:
		w.seen[typ] = true
		where = owner.Name() + "." + typ.Obj().Name()
		w.walk(where, typ.Underlying())
		for method := range typ.Methods() {
			if method.Exported() {
				w.walk(where+"."+method.Name(), method.Type())
			}
		}
	case owner != w.pkg && owner != nil && strings.Contains(owner.Path()+"/", "/internal/"):
		w.leaks = append(w.leaks, where+" mentions "+typ.String())
	}
}
