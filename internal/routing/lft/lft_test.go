package lft

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/topology"
)

// tiny has hosts a and b, with LIDs 1 and 2, on ports 1 and 2 of a switch with LID 3.
func tiny(tb testing.TB) *topology.Fabric {
	f, err := topology.Read("tiny.yaml", strings.NewReader(`version: 1
hosts: [{name: a, adapters: [{guid: "0xa0"}]}, {name: b, adapters: [{guid: "0xb0"}]}]
switches: [{name: s, guid: "0x50"}]
links: [a -- s:1, b -- s:2]`))
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

const (
	ibroute = `Unicast lids [0x0-0x3] of switch DR path slid 0; dlid 0; 0,1 guid 0x0000000000000050 (s):
  Lid  Out   Destination
       Port     Info
0x0001 001 : (Channel Adapter portguid 0x00000000000000a0: 'a HCA-1')
0x0002 002 : (Channel Adapter portguid 0x00000000000000b0: 'b HCA-1')
0x0003 000 : (Switch portguid 0x0000000000000050: 's')
3 valid lids dumped
`
	fdbs = `dump_ucast_routes: Switch 0x0000000000000050
LID    : Port : Hops : Optimal
0x0001 : 001  : 01   : yes
0x0002 : 002  : 01   : yes
0x0003 : 000  : 00   : yes
0x0004 : UNREACHABLE
`
)

func TestEveryFormGivesTheSameTable(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ibroute)
	for name, text := range map[string]string{
		"ibroute":            ibroute,
		"fdbs":               fdbs,
		"no destinations":    "Unicast lids [0x0-0x3] of switch Lid 3 guid 0x50 (s):\n0x0001 001\n0x0002 002\n0x0003 000",
		"LIDs since changed": strings.NewReplacer("0x0001 ", "0x0042 ", "0x0002 ", "0x0001 ").Replace(ibroute),
		"in a terminal":      "=~=~ log\r\n$ dump_fts\r\n" + strings.ReplaceAll(ibroute, "\n0x0002", "\r\r\n\x1b[7m--More--\x1b[m0x0002") + "$ ",
		"bare CR":            strings.ReplaceAll(ibroute, "\n", "\r"),
		"byte order mark":    "\ufeff" + fdbs,
		"UTF-16":             utf16,
		"with multicast":     ibroute + "Multicast mlids [0xc000-0xc3ff] of switch Lid 3 guid 0x0000000000000050 (s):\n0xc000 x x\n",
	} {
		r, notes, err := Read("t", strings.NewReader(text), tiny(t))
		if err != nil || len(notes) > 0 {
			t.Fatalf("%s: %v %v", name, err, notes)
		}
		if got, want := r.Tables[2], (routing.Table{routing.NoRoute, 1, 2, 0}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func TestFlawsAreToldByLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "t: there is no forwarding table",
		"hello\n0x0001 001\n":                "t:2: this entry comes before the heading",
		fdbs + "0x0005":                      "t:7: the entry for LID 5 has no port",
		fdbs + "0x0005 : 00":                 "t:7: the entry for LID 5 has no port",
		fdbs + "0xc001 001":                  `t:7: "0xc001" is not a unicast LID`,
		fdbs + "0x0001 : 002 : 1":            "t:7: LID 1 goes to port 2 here and to port 1 above",
		fdbs + strings.Repeat("x", maxLine):  "t:7: the line is longer",
		strings.ReplaceAll(fdbs, "50", "51"): "t:1: tiny.yaml has none of the switches",
		fdbs + strings.ReplaceAll(fdbs, "50", "51"):                         "t:7: the fabric has no switch 0x0000000000000051",
		fdbs + strings.ReplaceAll(fdbs, ": 002", ": 001"):                   "t:7: switch 0x0000000000000050 has an earlier table that differs",
		strings.ReplaceAll(ibroute, "00000000000000b0", "00000000000000c0"): "t:5: the fabric has no cabled port 0x00000000000000c0",
	} {
		_, notes, err := Read("t", strings.NewReader(text), tiny(t))
		if got := fmt.Sprint(err, notes); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWrittenTablesReadBack(t *testing.T) {
	f, err := topology.Load("fattree:hosts=50,radix=6")
	if err != nil {
		t.Fatal(err)
	}
	f.Nodes[0].Description = "x\n0x0001 009 # Switch portguid 0x0000000000000001: " + strings.Repeat("y", 2000)
	want, err := routing.Route(f, routing.Options{})
	var file bytes.Buffer
	if err != nil || Write(&file, f, want) != nil {
		t.Fatal(err)
	}
	got, notes, err := Read("t", &file, f)
	if err != nil || len(notes) > 0 || !reflect.DeepEqual(got.Tables, want.Tables) {
		t.Errorf("the tables differ: %v %v", err, notes)
	}
}

func TestRealTables(t *testing.T) {
	data := os.Getenv("IBFAB_TEST_DATA")
	if data == "" {
		t.Skip("IBFAB_TEST_DATA does not name the folder of real dumps")
	}
	for _, c := range []struct {
		fabric, tables string
		entries        int
	}{{"avakas.ibnetdiscover-p", "avakas.ibroute", 7650}, {"ibdm-subnet.lst", "ibdm-osm.fdbs", 4030}} {
		f, err := topology.Load(filepath.Join(data, "fabrics", c.fabric))
		text, unreadable := os.ReadFile(filepath.Join(data, "fabrics", c.tables))
		if err != nil || unreadable != nil {
			t.Fatal(err, unreadable)
		}
		r, notes, err := Read(c.tables, bytes.NewReader(text), f)
		if err != nil || len(notes) > 0 {
			t.Fatal(err, notes)
		}
		entries := 0
		for _, table := range r.Tables {
			for _, port := range table {
				if port != routing.NoRoute {
					entries++
				}
			}
		}
		if entries != c.entries {
			t.Errorf("%s: %d entries, want %d", c.tables, entries, c.entries)
		}
	}
}

func FuzzRead(f *testing.F) {
	fabric := tiny(f)
	f.Add(ibroute)
	f.Add(fdbs)
	f.Fuzz(func(t *testing.T, text string) {
		r, _, err := Read("t", strings.NewReader(text), fabric)
		if err != nil {
			return
		}
		var file bytes.Buffer
		if err := Write(&file, fabric, r); err != nil {
			t.Fatal(err)
		}
		if again, _, err := Read("t", &file, fabric); err != nil || !reflect.DeepEqual(again.Tables, r.Tables) {
			t.Fatalf("%v did not read back: %v", r.Tables, err)
		}
	})
}
