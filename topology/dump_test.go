package topology

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"
)

func readDumpText(text string) (*Fabric, error) { return Read("dump", strings.NewReader(text)) }

func fileText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// clusterDumps returns one cluster as each tool prints it.
func clusterDumps(t testing.TB) (texts []string) {
	for _, format := range []string{"ibnetdiscover", "ibnetdiscover-p", "iblinkinfo", "iblinkinfo-l", "lst"} {
		texts = append(texts, fileText(t, "testdata/dumps/cluster."+format))
	}
	return texts
}

// summary prints what every format can say of a fabric.
func summary(f *Fabric) string {
	var out strings.Builder
	for _, n := range f.Nodes {
		fmt.Fprintf(&out, "%s %s %#x ports=%d", [...]string{"", "adapter", "switch", "router", "aggregator"}[n.Kind], n.Name, uint64(n.GUID), n.Ports)
		if n.Device != "" {
			fmt.Fprint(&out, " ", n.Device)
		}
		for _, a := range n.Addresses {
			fmt.Fprintf(&out, " [%d %#x lid %d/%d]", a.Port, uint64(a.GUID), a.LID, a.LMC)
		}
		fmt.Fprintln(&out)
	}
	for _, l := range f.Links {
		fmt.Fprintf(&out, "link %s %s %dx %v %v\n", f.PortName(l.A), f.PortName(l.B), l.Width, l.Speed, l.Latency)
	}
	for _, n := range f.Notes {
		fmt.Fprintf(&out, "%s: %v\n", n.Kind, n)
	}
	return out.String()
}

func TestEveryToolGivesOneFabric(t *testing.T) {
	const want = `adapter node9/mlx5_0 0x2c90300000130 ports=1 mlx5_0 [1 0x2c90300000130 lid 6/0]
adapter node9/mlx5_1 0x2c90300000120 ports=1 mlx5_1 [1 0x2c90300000120 lid 5/0]
adapter node10 0x2c90300000110 ports=2 mlx5_0 [1 0x2c90300000110 lid 3/0] [2 0x2c90300000111 lid 4/0]
adapter host-0002c90300000140 0x2c90300000140 ports=1 [1 0x2c90300000140 lid 0/0]
switch leaf1 0x2c90300000a00 ports=6 [0 0x2c90300000a00 lid 1/0]
switch spine-1 0x2c90300000b00 ports=4 [0 0x2c90300000b00 lid 2/0]
aggregator leaf1-sharp 0x2c90300000a08 ports=1 [1 0x2c90300000a08 lid 7/0]
link node9/mlx5_0:1 leaf1:3 4x FDR10 25ns
link node9/mlx5_1:1 leaf1:2 4x EDR 25ns
link node10:1 leaf1:1 4x HDR 25ns
link node10:2 spine-1:3 2x HDR 25ns
link host-0002c90300000140:1 spine-1:4 1x SDR 25ns
link leaf1:4 spine-1:1 4x HDR 25ns
link leaf1:6 leaf1-sharp:1 4x HDR 25ns
`
	for _, text := range clusterDumps(t) {
		f, err := readDumpText(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(f); got != want {
			t.Errorf("got\n%sfrom\n%s", got, text)
		}
	}
}

// TestDumps runs the scenarios in testdata/dumps/scenarios. Their commands are:
//
//	read   read a dump
//	names  apply a node-name map to it
//	base   read a description, with the dump in the file "dump"
func TestDumps(t *testing.T) {
	dir, err := filepath.Abs("testdata/dumps/scenarios")
	if err != nil {
		t.Fatal(err)
	}
	datadriven.Walk(t, dir, func(t *testing.T, file string) {
		t.Chdir(t.TempDir())
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "read" {
				writeFile(t, "dump", d.Input+"\n")
			}
			f, err := Load("dump")
			switch {
			case d.Cmd == "names" && err == nil:
				err = f.ApplyNameMap("map", strings.NewReader(d.Input))
			case d.Cmd == "base":
				f, err = Read("f.yaml", strings.NewReader(d.Input))
			}
			if err != nil {
				return "error: " + err.Error()
			}
			if err := f.Validate(); err != nil {
				t.Error(err)
			}
			return summary(f)
		})
	})
}

func TestDumpsFromAnyTerminal(t *testing.T) {
	for _, text := range clusterDumps(t) {
		want, _ := readDumpText(text)
		lines := func(end string) string { return strings.ReplaceAll(text, "\n", end) }
		for i, variant := range []string{
			lines("\r\n"), lines("\r"), lines("\r\r\n"), lines(" \t\n\n"), "\ufeff" + text, text + "\x1a",
			strings.TrimSpace(text),
			strings.ReplaceAll(text, "\t", ""),
			strings.ReplaceAll(text, "\t", "\u00a0\u00a0"),
			"Welcome to Ubuntu\n[root@ufm ~]# sudo -i\nibwarn: [12] _do_madrpc: recv failed\n" + text + "\r[root@ufm ~]# ",
			"\x1b]0;root@ufm: ~\x07\x1b[?2004h$ cat dump\n" + lines("\x1b[0m\x1b[K\n\x1b[01;32m"),
			lines("\n\x1b[7m--More--(12%)\x1b[27m\r\x1b[K"),
			lines("\n--More--" + strings.Repeat("\b", 8) + strings.Repeat(" ", 8) + strings.Repeat("\b", 8)),
			lines("\n\x1b[7mlines 1-24 \x1b[27m\x1b[K\r\x1b[K"),
			lines("\n:\x1b[K\r\x1b[K"),
			inUTF16(binary.LittleEndian, "\ufeff"+lines("\r\n")), inUTF16(binary.BigEndian, text),
		} {
			if got, err := readDumpText(variant); !reflect.DeepEqual(got, want) {
				t.Errorf("variant %d reads differently (error %v):\n%.300q", i, err, variant)
			}
		}
	}
}

func TestOrderOfLinesDoesNotMatter(t *testing.T) {
	text := clusterDumps(t)[1]
	want, _ := readDumpText(text)
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.Permutation(slices.Collect(strings.Lines(text))).Draw(t, "lines")
		if got, err := readDumpText(strings.Join(lines, "")); err != nil || summary(got) != summary(want) {
			t.Fatalf("error %v, or another fabric", err)
		}
	})
}

// Wherever a line is broken, cut or spoilt, the links are as before or the reader says something.
func TestDamageIsNeverSilent(t *testing.T) {
	for _, text := range clusterDumps(t) {
		want, _ := readDumpText(text)
		for i := 1; i < len(text)-1; i += 7 {
			if text[i-1] == '\n' || strings.Contains(text[max(i-9, 0):i], "SPD=") {
				continue // A .lst lists a cable once, so it can lack a line, or the end of a speed, and still be sound.
			}
			end := i + strings.IndexByte(text[i:], '\n')
			for _, damaged := range []string{text[:i] + "\n" + text[i:], text[:i] + text[end:], text[:i] + "~" + text[i+1:]} {
				got, err := readDumpText(damaged)
				if err != nil || len(got.Notes) > 0 || reflect.DeepEqual(rates(got), rates(want)) {
					continue
				}
				t.Fatalf("damage at byte %d passes in silence:\n%s", i, damaged)
			}
		}
	}
}

func rates(f *Fabric) map[portSpeed]int {
	counts := make(map[portSpeed]int)
	for _, l := range f.Links {
		counts[portSpeed{l.Speed, l.Width}]++
	}
	return counts
}

func TestDumpGivenTwice(t *testing.T) {
	for _, text := range clusterDumps(t) {
		want, _ := readDumpText(text)
		got, err := readDumpText(text + text)
		if err != nil || !reflect.DeepEqual(got.Nodes, want.Nodes) || !reflect.DeepEqual(got.Links, want.Links) {
			t.Errorf("error %v, or another fabric, from two of\n%s", err, text)
		}
	}
}

func TestCutDump(t *testing.T) {
	for _, text := range clusterDumps(t) {
		f, err := readDumpText(text[:strings.LastIndexAny(text, `"'{`)])
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(f.Notes, func(n Note) bool { return n.Kind == Trimmed && n.Line == strings.Count(text, "\n") }) {
			t.Errorf("the notes do not name the last line: %v", f.Notes)
		}
	}
}

func TestNamingOf(t *testing.T) {
	for description, want := range map[string]naming{
		"n1 HCA-1":                         {name: "n1", device: "HCA-1"},
		"n1.example.org ibp11s0f0":         {name: "n1.example.org", device: "ibp11s0f0"},
		"n1 HCA-2 (Topspin HCA)":           {name: "n1", device: "HCA-2"},
		"Node 1":                           {name: "Node 1"},
		"rack r1 node n2":                  {name: "rack r1 node n2"},
		"localhost.localdomain mlx5_0":     {name: "host", device: "mlx5_0", anonymous: true},
		"MT25408 ConnectX Mellanox":        {name: "host", anonymous: true},
		"QLogic Infiniband HCA":            {name: "host", anonymous: true},
		"ConnectX-7 Mellanox Technologies": {name: "host", anonymous: true},
		"":                                 {name: "host", anonymous: true},
	} {
		if got := namingOf(Adapter, description); got != want {
			t.Errorf("%q gives %+v, want %+v", description, got, want)
		}
	}
	for description, want := range map[string]string{
		"MF0;ib-1:MQM8700/U1": "ib-1", "MF0;core:MCS8500/L01/U1": "core-L01", "MF0;core:CS7500/S02/U2": "core-S02-U2", "-x; rm $y": "x-rm-y",
	} {
		if got := plainFrom(namingOf(Switch, description).name); got != want {
			t.Errorf("%q gives %q, want %q", description, got, want)
		}
	}
}

func realData(t *testing.T, path string) string {
	t.Helper()
	dir := os.Getenv("IBFAB_TEST_DATA")
	if dir == "" {
		t.Skip("set IBFAB_TEST_DATA to a directory of real dumps")
	}
	return filepath.Join(dir, path)
}

// TestRealDumps loads each file that fabrics/SOURCES.tsv lists, and compares the counts there.
func TestRealDumps(t *testing.T) {
	rows := strings.Split(strings.TrimRight(fileText(t, realData(t, "fabrics/SOURCES.tsv")), "\n"), "\n")
	columns := strings.Split(rows[0], "\t")
	for _, row := range rows[1:] {
		cell := func(name string) string { return strings.Split(row, "\t")[slices.Index(columns, name)] }
		t.Run(cell("file"), func(t *testing.T) {
			f, err := Load(realData(t, "fabrics/"+cell("file")))
			if cell("CAs") == "-" || strings.Contains(cell("computed_detail"), "LFT") {
				wantError(t, err, "the output of ibnetdiscover as the fabric")
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			kinds, speeds := make(map[Kind]int), make(map[string]int)
			for _, n := range f.Nodes {
				kinds[n.Kind]++
			}
			for _, l := range f.Links {
				speeds[fmt.Sprintf("%dx%v", l.Width, l.Speed)]++
			}
			speeds["CAs"] = kinds[Aggregator]
			compare := func(what string, got int, want string) {
				if want != "-" && strconv.Itoa(got) != want {
					t.Errorf("%s: got %d, want %s", what, got, want)
				}
			}
			compare("switches", kinds[Switch], cell("switches"))
			compare("CAs", kinds[Adapter]+kinds[Aggregator], cell("CAs"))
			compare("links", len(f.Links), cell("links"))
			for _, m := range regexp.MustCompile(`(\d+x\w+|CAs):(\d+)`).FindAllStringSubmatch(cell("computed_detail"), -1) {
				compare(m[1], speeds[m[1]], m[2])
			}
			flawed := slices.ContainsFunc(f.Notes, func(n Note) bool { return n.Kind != Assumed && n.Line > 0 })
			if edited := strings.HasPrefix(cell("kind"), "real,"); edited && !flawed || cell("kind") == "real" && flawed && len(f.Links) > 0 {
				t.Errorf("a file of kind %q has the notes %v", cell("kind"), f.Notes)
			}
		})
	}
}

func TestRealHtsimFiles(t *testing.T) {
	for file, want := range map[string][2]int{"fat_tree_1024_1os.topo": {128 + 128 + 64, 3 * 1024}, "fat_tree_1024_4os.topo": {128 + 32 + 16, 1024 + 2*256}} {
		f := mustLoad(t, realData(t, "traffic/"+file))
		if got := [2]int{len(f.Nodes) - 1024, len(f.Links)}; got != want || len(f.Hosts) != 1024 {
			t.Errorf("%s has %v switches and links, want %v", file, got, want)
		}
	}
}

func FuzzReadDump(f *testing.F) {
	for _, text := range clusterDumps(f) {
		f.Add(text)
	}
	paths, _ := filepath.Glob("testdata/dumps/scenarios/*")
	for _, path := range paths {
		for _, m := range regexp.MustCompile(`(?sm)^(?:read|names)\n(.*?)^----`).FindAllStringSubmatch(fileText(f, path), -1) {
			f.Add(m[1])
		}
	}
	named := clusterDumps(f)[0]
	f.Fuzz(func(t *testing.T, text string) {
		fabric, err := readDump("dump", []byte(text), standardDefaults)
		switch {
		case err != nil && !strings.HasPrefix(err.Error(), "dump:"):
			t.Fatal(err)
		case err != nil && strings.Contains(err.Error(), "change one"):
			t.Fatalf("a clash was not worked around: %v", err)
		case fabric == nil:
			fabric, _ = readDumpText(named)
			_ = fabric.ApplyNameMap("map", strings.NewReader(text))
		}
		if err := fabric.Validate(); err != nil {
			t.Fatal(err)
		}
	})
}

// BenchmarkReadDump reads a dump of a few megabytes, and one ten times that.
func BenchmarkReadDump(b *testing.B) {
	for _, hosts := range []int{4096, 40960} {
		b.Run(fmt.Sprintf("hosts=%d", hosts), func(b *testing.B) {
			f, err := Load(fmt.Sprintf("fattree:hosts=%d,tiers=3", hosts))
			var text strings.Builder
			if err == nil {
				err = f.Write(&text, "ibnetdiscover")
			}
			if err != nil {
				b.Fatal(err)
			}
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				if _, err := readDumpText(text.String()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
