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
func TestAgainstOtherSimulators(t *testing.T) {
	const (
		permutation, large, incast = "perm_128n_128c_2MB.cm", "perm_1024n_1024c_0u_2000000b.cm", "incast_32to1_1MB.cm"
		htsimPFC                   = "roce:cc=none,queue=62400,resume=12480" // It pauses at 15 packets and resumes at 12.
	)
	for _, c := range []struct {
		network, file string
		radix         int
		median, max   Micros
	}{
		{"ue", permutation, 8, 60, 64},
		{"ue", large, 16, 61, 66},
		{"ue", incast, 8, 601, 692},
		{"roce:cc=none", permutation, 8, 138, 235},
		{"roce:cc=none", incast, 8, 586, 666},
		{htsimPFC, permutation, 8, 138, 235},
		{htsimPFC, incast, 8, 586, 666},
		{"roce:cc=dcqcn", permutation, 8, 101, 173},
		{"roce:cc=dcqcn", incast, 8, 633, 653},
		{"roce:cc=hpcc", permutation, 8, 111, 199},
		{"roce:cc=hpcc", incast, 8, 628, 713},
	} {
		t.Run(c.network+"/"+c.file, func(t *testing.T) {
			r := setup{
				fabric:  fmt.Sprint("fattree:tiers=3,speed=400G,latency=1us,switch-latency=0,radix=", c.radix),
				network: c.network, traffic: dataFile(t, "traffic/"+c.file),
			}.finish(t)
			t.Logf("median %.1f against %v, max %.1f against %v", r.FCT.P50, c.median, r.FCT.Max, c.max)
			if c.network != "ue" { // The luck of the hash decides the slowest flow.
				near(t, "the median", r.FCT.P50, c.median, 0.2)
				return
			}
			near(t, "the median", r.FCT.P50, c.median, 0.1)
			near(t, "the maximum", r.FCT.Max, c.max, 0.1)
		})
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
