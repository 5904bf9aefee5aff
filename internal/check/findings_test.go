package check

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ibfab/ibfab/topology"
)

func TestPresetsAreQuiet(t *testing.T) {
	specs := []string{
		"small", "dgx-h100:hosts=1", "dgx-h100:hosts=3", "dgx-h100:hosts=33", "dgx-a100:hosts=50", "dgx-b200:hosts=64",
		"dragonfly:groups=9,switches=4,hosts=72", "dragonfly:groups=2,switches=2,hosts=5", "dragonfly:groups=5,switches=3,hosts=31",
		"torus:dims=4x4x4", "torus:dims=2", "torus:dims=5x3",
	}
	for _, radix := range []int{4, 5, 6, 7, 8, 12} {
		for hosts := 1; hosts <= min(radix/2*radix/2*radix*3/4, 200); hosts += 1 + hosts/8 {
			for _, more := range []string{"", ",oversub=2", ",oversub=3", ",tiers=3"} {
				specs = append(specs, fmt.Sprintf("fattree:hosts=%d,radix=%d%s", hosts, radix, more))
			}
		}
	}
	for _, spec := range specs {
		r := run(t, Input{Fabric: load(t, spec)})
		for _, f := range r.Findings {
			if f.Severity != Info {
				t.Errorf("%s: %s: %s", spec, f.Severity, f.Message)
			}
		}
	}
}

func TestFindings(t *testing.T) {
	narrow := func(f *topology.Fabric, width topology.Width, ports ...string) {
		for _, p := range ports {
			l, _ := cable(t, f, p)
			l.Width = width
		}
	}
	for _, c := range []struct {
		name, spec string
		change     func(f *topology.Fabric)
		want       []string
	}{
		{"healthy tree", tree, nil, nil},
		{"healthy rails", rails + railSpines, nil, nil},
		{"one spine", "small", nil, []string{"info single-point-of-failure: without the switch spine0, 4 adapter ports are cut off from the rest"}},
		{"slow host", tree, func(f *topology.Fabric) { l, _ := cable(t, f, "host5"); l.Speed = topology.HDR },
			[]string{"warning slow-link: host5:1 -- leaf1:2 runs at 4x HDR, not 4x NDR"}},
		{"narrow uplink", tree, func(f *topology.Fabric) { narrow(f, 1, "leaf2:6") },
			[]string{"warning slow-link: leaf2:6 -- spine1:3 runs at 1x NDR, not 4x NDR"}},
		{"a class of split ports", tree, func(f *topology.Fabric) { narrow(f, 2, "host0", "host4", "host8", "host12", "host16") }, nil},
		{"a fault within a class", tree, func(f *topology.Fabric) { narrow(f, 2, "host0", "host4", "host8", "host12"); narrow(f, 1, "host16") },
			[]string{"warning slow-link: host16:1 -- leaf4:1 runs at 1x NDR, not 4x NDR"}},
		{"many on one lane", "small", func(f *topology.Fabric) { narrow(f, 1, "host0", "host1", "host4", "host5") }, []string{
			"warning slow-link: host0:1 -- leaf0:1 runs at 1x NDR, not 4x NDR", "warning slow-link: host1:1 -- leaf0:2 runs at 1x NDR, not 4x NDR",
			"warning slow-link: host4:1 -- leaf1:1 runs at 1x NDR, not 4x NDR", "warning slow-link: host5:1 -- leaf1:2 runs at 1x NDR, not 4x NDR",
			"info single-point-of-failure: without the switch spine0, 4 adapter ports are cut off from the rest"}},
		{"an older leaf", tree, func(f *topology.Fabric) {
			for port := range 8 {
				l, _ := cable(t, f, fmt.Sprint("leaf3:", port+1))
				l.Speed = topology.EDR
			}
		}, nil},
		{"an older spine", "fattree:hosts=18,radix=6", func(f *topology.Fabric) {
			for _, port := range []string{"1", "2", "3", "4", "5", "6"} {
				l, _ := cable(t, f, "spine0:"+port)
				l.Speed = topology.EDR
			}
		}, []string{
			"warning slow-link: leaf0:4 -- spine0:1 runs at 4x EDR, not 4x NDR", "warning slow-link: leaf1:4 -- spine0:2 runs at 4x EDR, not 4x NDR",
			"warning slow-link: leaf2:4 -- spine0:3 runs at 4x EDR, not 4x NDR", "warning slow-link: leaf3:4 -- spine0:4 runs at 4x EDR, not 4x NDR",
			"warning slow-link: leaf4:4 -- spine0:5 runs at 4x EDR, not 4x NDR", "warning slow-link: leaf5:4 -- spine0:6 runs at 4x EDR, not 4x NDR"}},
		{"missing uplink", tree, func(f *topology.Fabric) { unplug(t, f, "leaf2:6") },
			[]string{"warning uneven-uplinks: leaf2 has 3 uplinks, not 4 (0 of 1 to spine1); no link on port 6"}},
		{"a pod's spine is down", "fattree:hosts=54,radix=6", func(f *topology.Fabric) { unplug(t, f, "spine0:[1-6]") }, []string{
			"warning uneven-uplinks: leaf0 has 2 uplinks, not 3; no link on port 4",
			"warning uneven-uplinks: leaf1 has 2 uplinks, not 3; no link on port 4",
			"warning uneven-uplinks: leaf2 has 2 uplinks, not 3; no link on port 4"}},
		{"a pod with fewer hosts and spines", "fattree:hosts=54,radix=6", func(f *topology.Fabric) {
			unplug(t, f, "spine0:[1-6]")
			unplug(t, f, "leaf[0-2]:3")
		}, nil},
		{"crossed uplinks", tree, func(f *topology.Fabric) { swap(t, f, "leaf0:5", "leaf1:6") }, []string{
			"warning uneven-uplinks: leaf0 has 0 of 1 to spine0, but 2 of 1 to spine1",
			"warning uneven-uplinks: leaf1 has 0 of 1 to spine1, but 2 of 1 to spine0"}},
		{"an empty leaf", tree, func(f *topology.Fabric) { unplug(t, f, "leaf7:[1-4]") }, nil},
		{"last uplink", tree, func(f *topology.Fabric) { unplug(t, f, "leaf0:[6-8]") }, []string{
			"warning uneven-uplinks: leaf0 has 1 uplink, not 4 (0 of 1 to spine1, 0 of 1 to spine2, 0 of 1 to spine3); no link on port 6, 7, 8",
			"warning single-point-of-failure: without the link leaf0:5 -- spine0:1, 4 adapter ports are cut off from the rest"}},
		{"swapped rails", rails + railSpines, func(f *topology.Fabric) { swap(t, f, "host2/ibfab0", "host2/ibfab1") }, []string{
			"warning wrong-rail: host2/ibfab0:1 is on leaf1:3, where 3 of 4 adapters are ibfab1; swap it with host2/ibfab1:1",
			"warning wrong-rail: host2/ibfab1:1 is on leaf0:3, where 3 of 4 adapters are ibfab0; swap it with host2/ibfab0:1"}},
		{"planes", rails, nil, []string{
			"info split: 4 adapter ports around leaf1, apart from the 4 of the largest part: host0/ibfab1:1, host1/ibfab1:1, host2/ibfab1:1, host3/ibfab1:1"}},
		{"split", tree, func(f *topology.Fabric) { unplug(t, f, "leaf0:[5-8]") }, []string{
			"error split: 4 adapter ports around leaf0, apart from the 28 of the largest part: host0:1, host1:1, host2:1, host3:1"}},
		{"duplicate LIDs", tree, func(f *topology.Fabric) {
			for i, a := range []topology.Address{{LID: 8, LMC: 2}, {LID: 9}, {LID: 11}, {LID: 12}, {LID: 65535}, {LID: 65535}} {
				a.Port = 1
				f.Nodes[f.Hosts[i].Adapters[0]].Addresses = []topology.Address{a}
			}
		}, []string{
			"error duplicate-lid: host0:1 has LIDs 8 to 11 and host1:1 has LID 9",
			"error duplicate-lid: host0:1 has LIDs 8 to 11 and host2:1 has LID 11"}},
		{"notes", tree, func(f *topology.Fabric) {
			for i, kind := range []topology.NoteKind{topology.Assumed, topology.Trimmed, topology.DuplicateGUID} {
				f.Notes = append(f.Notes, topology.Note{Kind: kind, File: "f", Line: i + 1, Message: "flaw"})
			}
		}, []string{"error duplicate-guid: f:3: flaw", "warning trimmed: f:2: flaw", "info assumed: f:1: flaw"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := load(t, c.spec)
			if c.change != nil {
				c.change(f)
			}
			r := run(t, Input{Fabric: f})
			wantItems(t, r, c.want)
			if want := len(c.want) > 0 && strings.HasPrefix(c.want[0], "error"); r.Failed() != want {
				t.Errorf("failed is %t", r.Failed())
			}
		})
	}
}

func TestJSONHasNoNull(t *testing.T) {
	noted := load(t, "fattree:hosts=1")
	noted.Notes = []topology.Note{{Kind: topology.Trimmed}}
	for _, in := range []Input{
		{Fabric: &topology.Fabric{}}, {Fabric: noted}, {Fabric: load(t, ring)},
		{Fabric: load(t, "small"), Without: []string{"host0"}, Against: load(t, tree)},
	} {
		text, err := json.Marshal(run(t, in))
		if err != nil || strings.Contains(string(text), "null") {
			t.Errorf("%s, %v", text, err)
		}
		for _, key := range []string{"switches", "adapters", "links", "unreachable_pairs", "credit_loop", "findings"} {
			if !strings.Contains(string(text), `"`+key+`":`) {
				t.Errorf("%s has no %s", text, key)
			}
		}
	}
}
