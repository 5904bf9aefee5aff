package topology

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// wiringFacts lists what the format of ibnetdiscover can hold of any fabric.
func wiringFacts(f *Fabric) (facts []string) {
	for _, n := range f.Nodes {
		facts = append(facts, fmt.Sprintln(n.Name, n.Kind, n.GUID, n.Ports))
	}
	for _, h := range f.Hosts {
		facts = append(facts, fmt.Sprintln(h.Name, len(h.Adapters)))
	}
	for _, plugs := range f.plugs() {
		for _, p := range plugs {
			facts = append(facts, fmt.Sprintln(f.PortName(p.near), f.Nodes[p.near.Node].Address(p.near.Num), f.PortName(p.far), p.Speed, p.Width))
		}
	}
	slices.Sort(facts)
	return facts
}

func TestPresetsSurviveIbnetdiscover(t *testing.T) {
	for _, spec := range writtenPresets {
		f := mustLoad(t, spec)
		back := rewritten(t, f, "ibnetdiscover")
		mustMatch(t, spec, wiringFacts(back), wiringFacts(f))
		if len(back.Notes) > 0 {
			t.Errorf("%s: %v", spec, back.Notes[0])
		}
	}
}

func TestRealDumpsSurviveWriting(t *testing.T) {
	data := os.Getenv("IBFAB_TEST_DATA")
	if data == "" {
		t.Skip("IBFAB_TEST_DATA is not set")
	}
	for _, pattern := range []string{"*.ibnetdiscover*", "*.net", "*.lst", "*.topology.conf"} {
		paths, err := filepath.Glob(filepath.Join(data, "fabrics", pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no %s in %s: %v", pattern, data, err)
		}
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				f := mustLoad(t, path)
				back := rewritten(t, f, "yaml")
				mustMatch(t, "yaml", allFacts(back), allFacts(f))
				if !reflect.DeepEqual(back.Links, f.Links) {
					t.Error("yaml renumbers the nodes")
				}
				mustMatch(t, "ibnetdiscover", wiringFacts(rewritten(t, f, "ibnetdiscover")), wiringFacts(f))
				if text := written(t, f, "slurm"); strings.Contains(text, "SwitchName") {
					rewritten(t, f, "slurm")
				}
			})
		}
	}
}
