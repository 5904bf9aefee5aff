package topology

import (
	"reflect"
	"slices"
	"testing"
)

func TestFind(t *testing.T) {
	f := mustLoad(t, "testdata/dumps/cluster.ibnetdiscover")
	for name, want := range map[string]string{
		"leaf1:5": "leaf1:5", "leaf1": "leaf1:0", "node9": "node9/mlx5_0:1", "node9/mlx5_1": "node9/mlx5_1:1",
		"node10:2": "node10:2", "node10/mlx5_0:2": "node10:2", "leaf1-sharp": "leaf1-sharp:1",
		"0x2c90300000a00": "leaf1:0", "0x0002C90300000A00:4": "leaf1:4", "0002c90300000111": "node10:2", "0002:c903:0000:0b00:1": "spine-1:1",
		"MF0;leaf1:MQM8700/U1": "leaf1:0", "MF0;leaf1:MQM8700/U1:2": "leaf1:2",
	} {
		if p, err := f.Find(name); err != nil || f.PortName(p) != want {
			t.Errorf("%s is %s (error %v), want %s", name, f.PortName(p), err, want)
		}
	}
	for name, want := range map[string]string{
		"laef1:1": `did you mean "leaf1"`, "leaf1:7": "ports 1 to 6", "leaf1:0": "ports 1 to 6", "leaf1:": "ports 1 to 6",
		"": "there is no host", "0x99:1": `GUID "0x99"`,
	} {
		_, err := f.Find(name)
		wantError(t, err, want)
	}
}

func TestWithout(t *testing.T) {
	f := mustLoad(t, "small")
	for _, tt := range []struct {
		names []string
		lost  int
	}{
		{nil, 0}, {[]string{"host0", "host0:1"}, 1}, {[]string{"leaf[0-1]:5"}, 2}, {[]string{"spine0"}, 8}, {[]string{"leaf[0-1]"}, 16},
	} {
		rest, err := f.Without(tt.names...)
		if err != nil {
			t.Fatal(err)
		}
		if lost := len(f.Links) - len(rest.Links); lost != tt.lost || !reflect.DeepEqual(rest.Nodes, f.Nodes) || rest.Validate() != nil {
			t.Errorf("without %q, %d links are lost, want %d and the same nodes", tt.names, lost, tt.lost)
		}
	}
	if !reflect.DeepEqual(f, mustLoad(t, "small")) {
		t.Error("the original has changed")
	}
	_, err := f.Without("leaf[0-2]")
	wantError(t, err, `"leaf2"`)
	_, err = mustLoad(t, "testdata/dumps/cluster.ibnetdiscover").Without("leaf1:5")
	wantError(t, err, "no link to lose")
}

func TestFindHosts(t *testing.T) {
	f := mustLoad(t, "small")
	for _, tt := range []struct {
		lists []string
		want  []int
	}{
		{nil, nil},
		{[]string{"host3"}, []int{3}},
		{[]string{"host[5-7,0],host2"}, []int{5, 6, 7, 0, 2}},
		{[]string{"host7, host[1,3],", "host[4-5]"}, []int{7, 1, 3, 4, 5}},
	} {
		if got, err := f.FindHosts(tt.lists...); err != nil || !slices.Equal(got, tt.want) {
			t.Errorf("%q are hosts %v (error %v), want %v", tt.lists, got, err, tt.want)
		}
	}
	for list, want := range map[string]string{
		"host[7-8]": `no host "host8"`, "leaf0": `no host "leaf0"`, "host[0-3],host2": `"host2" is named twice`, "host[0-3,host5": `"host[0-3,host5"`,
	} {
		_, err := f.FindHosts(list)
		wantError(t, err, want)
	}
}
