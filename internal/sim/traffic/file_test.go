package traffic

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/wire"
)

const (
	triggered = `# every kind of trigger
Nodes 4
Connections 5
Triggers 3
trigger id 70 barrier count 2
0->1 id 1 start 1.5 size 100 send_done_trigger 70
1->2 id 2 size 200 start 2e3 recv_done_trigger 70 prio 9
2->3 id 3 trigger 70 size 300 send_done_trigger 5 recv_done_trigger 6 # both
3->0 id 4 trigger 5 size 400
3->1 id 5 trigger 6 size 5000000000
trigger id 6 multishot
trigger id 5 oneshot
`
	hpccFlows = "2\n2 1 3 100 1000 2.000000750\n0 3 3 100 2000 2.0000005\n1 1 3 100 0 0\n\nProse.\n"
	sizeCurve = "100 10\n200 50\n400 50\n1000 100\n"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMatrixAfterOtherTriggers(t *testing.T) {
	path := write(t, triggered)
	w := workload(t, 4, 1, "alltoall:parallel=1", path)
	want := []Flow{
		{From: 0, To: 1, Size: 100, Start: 1500 * event.Nanosecond, Completed: 5},
		{From: 1, To: 2, Size: 200, Start: 2 * event.Millisecond, Delivered: 5},
		{From: 2, To: 3, Size: 300, After: 5, Completed: 6, Delivered: 7},
		{From: 3, To: 0, Size: 400, After: 6},
		{From: 3, To: 1, Size: 5e9, After: 7},
	}
	if got := w.Flows[12:]; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := w.Triggers[4:]; !slices.Equal(got, []Trigger{{Count: 2}, {Count: 1}, {Count: 1, OneAtATime: true}}) {
		t.Errorf("got %+v", got)
	}
	if d := w.Sources[1]; d.Name != path || d.Parameters[0].Text != "htsim" {
		t.Errorf("got %+v", d)
	}
}

func TestHPCCFromStandardInput(t *testing.T) {
	in, err := os.Open(write(t, hpccFlows))
	if err != nil {
		t.Fatal(err)
	}
	stdin := os.Stdin
	t.Cleanup(func() { os.Stdin = stdin; _ = in.Close() })
	os.Stdin = in
	w := workload(t, 4, 1, "-")
	want := []Flow{{From: 2, To: 1, Size: 1000, Start: 250 * event.Nanosecond}, {From: 0, To: 3, Size: 2000}}
	if !slices.Equal(w.Flows, want) || w.Sources[0].Name != "stdin" {
		t.Errorf("got %+v", w)
	}
}

func TestPatternWinsOverFile(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("flow", []byte(hpccFlows), 0o600); err != nil {
		t.Fatal(err)
	}
	if pattern, file := workload(t, 4, 1, "flow"), workload(t, 4, 1, "./flow"); len(pattern.Flows) != 1 || len(file.Flows) != 2 {
		t.Errorf("got %+v and %+v", pattern, file)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for prefix, text := range map[string]string{"": triggered, "poisson:duration=10us,sizes=": sizeCurve} {
		want := workload(t, 4, 1, prefix+write(t, text)).Flows
		messy := "\r\n" + strings.NewReplacer(" ", " \t", "\n", " \r\n\r\n").Replace(strings.TrimSpace(text))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(messy)
		for _, saved := range []string{"\ufeff" + messy, wide} {
			if got := workload(t, 4, 1, prefix+write(t, saved)).Flows; !slices.Equal(got, want) {
				t.Errorf("%q: got %+v", saved, got)
			}
		}
	}
}

func TestBadFiles(t *testing.T) {
	const flow, waits = "0->1 start 0 size 1", "\n1->0 size 1 trigger 1"
	for _, c := range [][2]string{
		{"\n# nothing\n", "f: the file is empty"},
		{"\x1f\x8b\x08", "f: the file is compressed"},
		{"\x1b[31mhello", `f:1: "\x1b[31mhello" begins no file of flows`},
		{sizeCurve, "f:1: this looks like a distribution"},
		{"Nodes 9\n" + flow, "f: it is for 9 nodes, and the job has 8 adapters; use a fabric of at least 9"},
		{"1\n0 20 3 100 1 0", "-f fattree:hosts=21"},

		{"Nodes 4\nTiers 3", "f:2: this is one of htsim's topologies"},
		{"Nodes 4\nConnections 0", "f: there are no flows"},
		{"Nodes", `f:1: Nodes is ""`},
		{"Nodes 4\nNodes 4", "f:2: Nodes is on line 1 too"},
		{"Nodes 1\n" + flow, "f:2: there is no node 1"},
		{"Connections 4194305", "f:1: Connections is \"4194305\"; write a whole number from 0 to 4194304"},
		{"Connections 2\n" + flow, "f:1: the header counts 2 connections, but the file has 1"},
		{"Triggers 1\n" + flow, "f:1: the header counts 1 triggers, but the file has 0"},
		{"Failures 1\n" + flow, "f:1: a file's failures are not read; remove them, and give each as --fault down:port=leaf0:5"},
		{flow + "\nfailure switch_type AGG", "f:2: a file's failures"},
		{flow + "\nend", `f:2: "end" is no line`},
		{"1->1 start 0 size 1", "f:1: node 1 sends to itself"},
		{"0->x start 0 size 1", `f:1: the receiver is "x"`},
		{"0->1 start 0 size 0", `f:1: the size is "0"`},
		{"0->1 start NaN size 1", `f:1: the start is "NaN"`},
		{"0->1 start 4e9 size 1", "microseconds from 0 to 3600000000"},
		{"0->1 start 0", "f:1: the flow has no size"},
		{"0->1 start 0 size", "f:1: size has no value"},
		{"0->1 size 1", "f:1: a flow needs a start or a trigger"},
		{flow + " trigger 1", "and not both"},
		{flow + " size 2", "f:1: size is given twice"},
		{flow + " msg", "remove msg"},
		{flow + " colour 2", `"colour" is unknown here`},
		{flow + " send_done_trigger 0", `the trigger's id is "0"`},
		{flow + waits, "f:2: trigger 1 is not defined"},
		{flow + " recv_done_trigger 3", "f:1: trigger 3 is not defined"},
		{"trigger oneshot", "f:1: a trigger needs an id and one kind"},
		{"trigger id 1 oneshot multishot", "one kind"},
		{"trigger id 1 barrier", "barrier count 2"},
		{"trigger id 1 oneshot\ntrigger id 1 oneshot", "f:2: trigger 1 is defined on line 1 too"},
		{flow + waits + " send_done_trigger 1\ntrigger id 1 oneshot", "f:2: this flow can never start: trigger 1 (line 3) gets 0 of the 1"},
		{flow + " send_done_trigger 1" + waits + "\ntrigger id 1 barrier count 2", "f:2: this flow can never start: trigger 1 (line 3) gets 1 of the 2"},
		{flow + " send_done_trigger 1" + waits + waits + "\ntrigger id 1 multishot", "f:3: this flow can never start"},

		{"0\n", `f:1: the number of flows is "0"`},
		{"3\n0 1 3 100 1 0\n", "f:1: the count is 3, but the file has 1"},
		{"1\n0 1 3 100 1", "f:2: \"0 1 3 100 1\" is not flow 1 of 1"},
		{"1\n1 1 3 100 1 0", "f:2: node 1 sends to itself"},
		{"1\n0 1 3 100 0 0", `f:2: the size is "0"`},
		{"1\n0 1 3 100 1 -1", `f:2: the start is "-1"`},
	} {
		_, err := generate(8, 1, write(t, c[0]))
		wantError(t, c[0], err, c[1])
	}
	_, err := Load(t.TempDir())
	wantError(t, "a directory", err, "this is a directory")
}

func TestDistribution(t *testing.T) {
	for _, text := range []string{sizeCurve, "1e2 0.1\n200 .5\n400 .5\n1000 1", "bytes,share\n100,10%\n200,50%\n400;50%\n1000;100%"} {
		d, err := file{"f", text}.distribution()
		if err != nil {
			t.Fatal(err)
		}
		if got := d.mean(); math.Abs(got-420) > 1e-9 {
			t.Errorf("%q: the mean is %v", text, got)
		}
		for share, want := range map[float64]wire.Bytes{0: 100, 0.05: 100, 0.3: 150, 0.5: 400, 0.75: 700, math.Nextafter(1, 0): 1000} {
			if got := d.quantile(share); got != want {
				t.Errorf("%q: quantile(%v) = %d, want %d", text, share, got, want)
			}
		}
	}
	for text, want := range map[string]string{
		"size share":     "f: there are no sizes",
		"1 2 3":          "f:1: \"1 2 3\" is not a size and a cumulative share",
		"0 0\n4K 100":    `f:2: "4K" is not a size`,
		"0 0\n1 101":     `f:2: "101" is not a share`,
		"1 60\n2 40":     "f:2: the size or the share is less than on line 1",
		"2 50\n1 100":    "f:2: the size or the share is less",
		"0 0\n4000 97.5": "f:2: the shares end at 97.5",
		"0 100":          "f:1: every size is less than a byte",
	} {
		_, err := file{"f", text}.distribution()
		wantError(t, text, err, want)
	}
}

func TestRealFiles(t *testing.T) {
	data := os.Getenv("IBFAB_TEST_DATA")
	if data == "" {
		t.Skip("IBFAB_TEST_DATA is not set")
	}
	for name, want := range map[string]struct{ ranks, flows, triggers int }{
		"alltoall_serial_16n.cm":          {16, 240, 224},
		"incast_32to1_1MB.cm":             {128, 32, 0},
		"perm_128n_128c_2MB.cm":           {128, 128, 0},
		"perm_1024n_1024c_0u_2000000b.cm": {1024, 1024, 0},
		"perm_8192n_8192c_2MB.cm":         {8192, 8192, 0},
	} {
		if w := workload(t, want.ranks, 1, filepath.Join(data, "traffic", name)); len(w.Flows) != want.flows || len(w.Triggers) != want.triggers {
			t.Errorf("%s has %d flows and %d triggers", name, len(w.Flows), len(w.Triggers))
		}
	}
	for _, name := range []string{"AliStorage2019.txt", "FbHdp_distribution.txt", "WebSearch_distribution.txt"} {
		var sum wire.Bytes
		for _, f := range workload(t, 16, 1, "poisson:duration=100ms,sizes="+filepath.Join(data, "traffic", name)).Flows {
			sum += f.Size
		}
		if load := float64(sum) * 8 / (16 * 100e9 * 0.1); math.Abs(load-0.5) > 0.05 {
			t.Errorf("%s gives a load of %.3f", name, load)
		}
	}
}

func FuzzFlows(f *testing.F) {
	f.Add(triggered)
	f.Add(hpccFlows)
	f.Fuzz(func(t *testing.T, text string) {
		source, err := file{"f", text}.flows()
		if err != nil {
			checkMessage(t, err)
			return
		}
		w, err := Generate([]Source{source, source}, Job{Ranks: math.MaxInt32}, 1)
		if err != nil {
			t.Fatal(err)
		}
		checkWorkload(t, w, math.MaxInt32)
	})
}

func FuzzDistribution(f *testing.F) {
	f.Add(sizeCurve, uint32(0))
	f.Add("size,share\n0,0\n1e6,1", uint32(math.MaxUint32))
	f.Fuzz(func(t *testing.T, text string, draw uint32) {
		d, err := file{"f", text}.distribution()
		if err != nil {
			checkMessage(t, err)
		} else if size := d.quantile(float64(draw) / (1 << 32)); size < 1 || size > param.MaxBytes || math.IsNaN(d.mean()) {
			t.Fatalf("size %d, mean %v", size, d.mean())
		}
	})
}

func checkMessage(t *testing.T, err error) {
	t.Helper()
	if text := err.Error(); !strings.HasPrefix(text, "f:") || len(text) > 1000 || strings.ContainsFunc(text, func(c rune) bool { return c < ' ' }) {
		t.Fatalf("unfit error %q", text)
	}
}
