package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

// load takes a preset, or the body of a YAML description.
func load(t testing.TB, spec string) *topology.Fabric {
	t.Helper()
	f, err := topology.Load(spec)
	if strings.Contains(spec, "\n") {
		f, err = topology.Read("f.yaml", strings.NewReader("version: 1\n"+spec))
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func route(t testing.TB, f *topology.Fabric, engine routing.Engine) *routing.Routes {
	t.Helper()
	routes, err := routing.Route(f, routing.Options{Engine: engine})
	if err != nil {
		t.Fatal(err)
	}
	return routes
}

// run routes the fabric, unless in has routes, and checks it.
func run(t testing.TB, in Input) *Report {
	t.Helper()
	if in.Routes == nil {
		in.Routes = route(t, in.Fabric, "")
	}
	r, err := Run(in)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func find(t testing.TB, f *topology.Fabric, name string) topology.Port {
	t.Helper()
	p, err := f.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// cable returns the link on a port, and the end of it that is not that port.
func cable(t testing.TB, f *topology.Fabric, name string) (*topology.Link, *topology.Port) {
	t.Helper()
	p := find(t, f, name)
	i := slices.IndexFunc(f.Links, func(l topology.Link) bool { return l.A == p || l.B == p })
	if i < 0 {
		t.Fatalf("%s has no link", name)
	}
	l := &f.Links[i]
	if l.A == p {
		return l, &l.B
	}
	return l, &l.A
}

// swap exchanges what two ports are cabled to.
func swap(t testing.TB, f *topology.Fabric, a, b string) {
	t.Helper()
	_, x := cable(t, f, a)
	_, y := cable(t, f, b)
	*x, *y = *y, *x
}

func unplug(t testing.TB, f *topology.Fabric, names ...string) {
	t.Helper()
	less, err := f.Without(names...)
	if err != nil {
		t.Fatal(err)
	}
	*f = *less
}

// wantItems compares every case of some kinds of finding, or of all kinds, as "severity kind: message".
func wantItems(t testing.TB, r *Report, want []string, kinds ...Kind) {
	t.Helper()
	var got []string
	for _, f := range r.Findings {
		for _, item := range f.Items {
			if len(kinds) == 0 || slices.Contains(kinds, f.Kind) {
				got = append(got, string(f.Severity)+" "+string(f.Kind)+": "+item.Message)
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("found\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

const (
	// tree has 8 leaves, with hosts on ports 1 to 4 and a link to each of 4 spines on ports 5 to 8.
	tree = "fattree:hosts=32,radix=8"
	ring = `hosts: host[0-4]
switches: [{name: "s[0-4]", ports: 3}]
links: ["host[0-4] -- s[0-4]:1", "s[0-3]:2 -- s[1-4]:3", "s4:2 -- s0:3"]
`
	rails = `hosts: [{name: "host[0-3]", adapters: 2}]
switches: ["leaf[0-1]", "spine[0-1]"]
links:
  - host[0-3]/ibfab0 -- leaf0
  - host[0-3]/ibfab1 -- leaf1
`
	railSpines = `  - leaf[0-1]:5 -- spine0
  - leaf[0-1]:6 -- spine1
`
)
