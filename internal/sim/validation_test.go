package sim

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ibfab/ibfab/internal/wire"
)

func dataFile(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("IBFAB_TEST_DATA")
	if dir == "" {
		t.Skip("IBFAB_TEST_DATA is not set")
	}
	return filepath.Join(dir, name)
}

// The figures are completion times in µs from ultraethernet/uet-htsim, and for DCQCN and HPCC from the
// ns-3 of alibaba-edu/High-Precision-Congestion-Control, on the same files and the same trees.
const permutationFile, largePermutationFile, incastFile = "perm_128n_128c_2MB.cm", "perm_1024n_1024c_0u_2000000b.cm", "incast_32to1_1MB.cm"

func reference(t *testing.T, network, file string) setup {
	radix := 8
	if file == largePermutationFile {
		radix = 16
	}
	return setup{
		fabric:  fmt.Sprint("fattree:tiers=3,speed=400G,latency=1us,switch-latency=0,radix=", radix),
		network: network, traffic: dataFile(t, "traffic/"+file),
	}
}

func TestUltraEthernetAgainstHtsim(t *testing.T) {
	for file, want := range map[string]Percentiles[Micros]{
		permutationFile:      {P50: 60, Max: 64},
		largePermutationFile: {P50: 61, Max: 66},
		incastFile:           {P50: 601, Max: 692},
	} {
		got := reference(t, "ue", file).finish(t).FCT
		t.Logf("%s: median %.1f against %v, max %.1f against %v", file, got.P50, want.P50, got.Max, want.Max)
		near(t, file+": the median", got.P50, want.P50, 0.1)
		near(t, file+": the maximum", got.Max, want.Max, 0.1)
	}
}

func TestRoCEAgainstOtherSimulators(t *testing.T) {
	const htsimPFC = "roce:cc=none,queue=62400,resume=12480" // It pauses at 15 packets and resumes at 12.
	for _, c := range []struct {
		network, file string
		median        Micros
		share         float64
	}{
		{htsimPFC, permutationFile, 138, 0.2},
		{htsimPFC, incastFile, 586, 0.2},
		{"roce:cc=none", permutationFile, 138, 0.3}, // The default buffer holds these flows whole, so no pause holds up another.
		{"roce:cc=none", incastFile, 586, 0.2},
		{"roce:cc=dcqcn", permutationFile, 101, 0.2},
		{"roce:cc=dcqcn", incastFile, 633, 0.2},
		{"roce:cc=hpcc", permutationFile, 111, 0.2},
		{"roce:cc=hpcc", incastFile, 628, 0.2},
	} {
		s := reference(t, c.network, c.file)
		var medians []Micros
		for s.seed = 1; s.seed <= 5; s.seed++ { // The luck of the hash moves a median by a tenth.
			medians = append(medians, s.finish(t).FCT.P50)
		}
		t.Logf("%s, %s: medians %.0f, on average %.1f against %v", c.network, c.file, medians, mean(medians), c.median)
		near(t, c.network+", "+c.file+": the median", mean(medians), c.median, c.share)
	}
}

// measured reads a column of a published table, by size.
func measured(t *testing.T, name string, column int) map[wire.Bytes]float64 {
	f, err := os.Open(dataFile(t, "hardware/"+name))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	reader := csv.NewReader(f)
	reader.Comment = '#'
	table := map[wire.Bytes]float64{}
	for _, row := range must(reader.ReadAll())[1:] {
		table[wire.Bytes(must(strconv.Atoi(row[0])))] = must(strconv.ParseFloat(row[column], 64))
	}
	return table
}

func TestConnectX6Latency(t *testing.T) {
	typical := measured(t, "perftest_cx6_ib_write_lat.csv", 2)
	rows := setup{fabric: "small:speed=hdr", adapter: "cx6", traffic: "write_lat"}.finish(t).Perftest.Latency
	if len(rows) != len(typical) {
		t.Errorf("%d rows, want %d", len(rows), len(typical))
	}
	for _, row := range rows {
		t.Logf("%d bytes: %.2f µs against %v", row.Size, row.Typical, typical[row.Size])
		near(t, fmt.Sprint("the latency of ", row.Size), float64(row.Typical), typical[row.Size], 0.15)
	}
}

func TestConnectX6Bandwidth(t *testing.T) {
	for size, mebibytes := range measured(t, "perftest_cx6_ib_write_bw.csv", 1) {
		if size >= 4*wire.KiB {
			r := setup{fabric: "small:speed=hdr", adapter: "cx6", traffic: fmt.Sprint("write_bw:size=", size)}.finish(t)
			got, want := r.Perftest.Bandwidth[0].Mean, Gbps(mebibytes*8*(1<<20)/1e9)
			t.Logf("%d bytes: %.1f Gb/s against %.1f", size, got, want)
			near(t, fmt.Sprint("the bandwidth at ", size), got, want, 0.05)
		}
	}
}

// The figures are those of perftest_cx7_ndr_points.csv, which were measured over a direct cable.
func TestConnectX7(t *testing.T) {
	for _, fabric := range []string{"direct", "small"} {
		s := setup{fabric: fabric, adapter: "cx7", traffic: "write_bw:size=64K"}
		bandwidth := s.finish(t).Perftest.Bandwidth[0].Mean
		s.traffic = "send_lat:size=2"
		latency := s.finish(t).Perftest.Latency[0].Typical
		t.Logf("%s: %.2f Gb/s, %.3f µs", fabric, bandwidth, latency)
		near(t, fabric+": bandwidth", bandwidth, 392.34, 0.1)
		near(t, fabric+": latency", latency, 1.27, 0.1)
	}
}
