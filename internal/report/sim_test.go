package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/sim"
	"github.com/ibfab/ibfab/internal/sim/traffic"
)

// described makes a description from keys and their values.
func described(name string, pairs ...string) traffic.Description {
	d := traffic.Description{Name: name}
	for i := 0; i < len(pairs); i += 2 {
		d.Parameters = append(d.Parameters, param.Value{Key: pairs[i], Text: pairs[i+1], Meaning: "what " + pairs[i] + " means"})
	}
	return d
}

// madeUpRun has a different number for each figure, so that a row with the wrong one shows.
func madeUpRun(fabric, network string) *sim.Run {
	return &sim.Run{
		Fabric: fabric, Network: network, Adapter: "cx7", Routes: "ecmp over all shortest paths", Ranks: 1024, Seed: 1,
		Flows: 1024, Completed: 1024,
		FCT:      sim.Percentiles[sim.Micros]{Min: 41.004, P50: 48.5, P99: 90.125, P999: 99.999, Max: 1234.5, Mean: 50},
		Slowdown: sim.Percentiles[float64]{P50: 1.1, P99: 2.05},
		Goodput:  13271.75, FlowGoodput: sim.Percentiles[sim.Gbps]{P50: 329.9}, Fairness: 0.9876,
		Time:        sim.TimeSpent{Sending: 41, Path: 1.5, Adapters: 2.5, Throttled: 0.5, Blocked: 1, Queued: 2, Recovering: 1.5},
		DataPackets: 500736, Queue: sim.Depths{P50: 512, P99: 40960, Max: 2 << 20},
		HottestLinks: []sim.Link{{From: "leaf0:1", To: "host0:1", Utilisation: 0.984, PeakQueue: 8192, Blocked: 1.25, Pauses: 1, Marks: 2, Trims: 3}},
		Parameters:   sim.Parameters{Traffic: []traffic.Description{described("incast", "to", "0", "size", "2MB", "start", "0", "sl", "0")}},
	}
}

func threeNetworks() []*sim.Run {
	var runs []*sim.Run
	for _, network := range []string{"ib", "roce:cc=hpcc,pfc=off,mtu=1024", "ue"} {
		r := madeUpRun("fattree:hosts=1024,radix=16", network)
		r.Probes = &sim.Probes{Count: 1000, Completed: 1000, Latency: sim.Percentiles[sim.Micros]{P50: 2, P99: 13.5, P999: 18, Max: 20}}
		r.Parameters.Traffic = append(r.Parameters.Traffic, described("load.cm"))
		r.Parameters.Faults = []traffic.Description{described("loss", "port", "leaf0:5", "rate", "1%", "at", "0", "for", "2us")}
		runs = append(runs, r)
	}
	ib, roce, ue := runs[0], runs[1], runs[2]
	ib.Routes = "ftree (the fabric is a tree of 3 tiers)"
	for i := range 4 {
		ib.HottestLinks = append(ib.HottestLinks, sim.Link{From: fmt.Sprint("spine127:", 13+i), To: "core63:16", Utilisation: 0.5})
	}
	roce.Time.Throttled, roce.FCT.Mean, roce.Pauses, roce.Marks = 50.5, 100, 12, 34567
	roce.Drops, roce.DropReasons = 9, map[string]uint64{"lost": 4, "buffer-full": 5}
	ue.Time.Recovering, ue.FCT.Mean, ue.Trims, ue.Retransmissions, ue.Timeouts = 11.5, 60, 1000, 1007, 2
	ue.Drops, ue.DropReasons = 7, map[string]uint64{"lost": 7}
	return runs
}

func everyPair(fabrics, networks []string) (runs []*sim.Run) {
	for _, fabric := range fabrics {
		for _, network := range networks {
			runs = append(runs, madeUpRun(fabric, network))
		}
	}
	return runs
}

// stuckSeeds has a network that jams with its later seeds, and one that a storm stops with all.
func stuckSeeds() (runs []*sim.Run) {
	flows := make([]sim.StuckFlow, 7)
	for i := range flows {
		flows[i] = sim.StuckFlow{ID: 8 + i, From: fmt.Sprint("host", 8+i), To: "host0", Status: "still waiting"}
	}
	buffers := []sim.Buffer{{From: "leaf0:2", To: "leaf1:2", Queued: 131072}, {From: "leaf1:3", To: "leaf0:3", Lane: 1, Queued: 4096}}
	for i, r := range everyPair([]string{"ring.yaml"}, []string{"ib", "ib", "ib", "roce", "roce", "roce"}) {
		r.Seed, r.FCT.P50 = uint64(7+i%3), sim.Micros(50+i)
		switch {
		case r.Network == "roce":
			r.Completed, r.FCT, r.Goodput, r.HottestLinks = 0, sim.Percentiles[sim.Micros]{}, 0, nil
			r.Stuck = &sim.Stuck{Cause: "leaf1:2 takes no packets", Count: 1, Flows: flows[:1], Buffers: buffers[:1]}
		case i > 0:
			r.Stuck = &sim.Stuck{Cause: "credit loop: a cycle of full buffers", Count: 1024, Flows: flows, Buffers: buffers, Cycle: true}
		}
		runs = append(runs, r)
	}
	return runs
}

func perftestRuns(t sim.Perftest) []*sim.Run {
	t.From, t.To = "host0", "host1"
	runs := everyPair([]string{"direct"}, []string{"ib", "roce", "ue"})
	for i, r := range runs {
		r.Ranks, r.Perftest, r.Parameters.Traffic = 2, &t, []traffic.Description{described(t.Test, "size", "0")}
		r.Breakdown = &sim.Breakdown{Op: "write", Size: 4096, From: "host0", To: "host1", Delivered: sim.Micros(1 + i), Completed: 2.5, Stages: []sim.Stage{
			{Name: "doorbell", Duration: 0.35}, {Name: "wire", Start: 0.35, Duration: sim.Micros(0.65 + float64(i))},
		}}
	}
	lossy := runs[2]
	lossy.Perftest, lossy.Breakdown = &sim.Perftest{Test: t.Test, From: t.From, To: t.To}, nil
	lossy.Drops, lossy.Retransmissions, lossy.Timeouts = 8, 7, 6
	return runs
}

func flowRuns() []*sim.Run {
	runs := everyPair([]string{"fattree:hosts=4,radix=4"}, []string{"ib", "ue"})
	runs[0].PerFlow = []sim.FlowResult{
		{From: "host0", To: "host1", Size: 2e6, Started: true, Status: "completed", FCT: 43.000001, Slowdown: 1.0 / 0.3, Goodput: 370, Retransmissions: 3},
		{ID: 1, From: "host1", To: "host0", Size: 8, Probe: true, Started: true, Status: "completed", Start: 10, FCT: 2, Latency: 1.25, Slowdown: 1, Goodput: 0.032},
	}
	runs[1].PerFlow = []sim.FlowResult{
		{From: "host0", To: "host1", Size: 2e6, Started: true, Status: "still waiting", Start: 2.5},
		{ID: 1, From: "host1", To: "host0", Size: 8, Status: "never started"},
	}
	return runs
}

func parameterRuns() []*sim.Run {
	runs := threeNetworks()[:2]
	runs[0].Parameters.Network = described("", "mtu", "4KiB", "cut-through", "on").Parameters
	runs[1].Parameters.Network = param.Values{{Key: "cc", Text: "hpcc", Meaning: strings.Repeat("a long meaning, ", 7) + "which wraps"}}
	return runs
}

var madeUp = map[string]func() []*sim.Run{
	"three-networks": threeNetworks,
	"three-fabrics": func() []*sim.Run {
		return everyPair([]string{"small", "fattree:hosts=1024,radix=16,oversub=3", "dumps/cluster.txt"}, []string{"ib", "roce", "ue"})
	},
	"stuck-seeds": stuckSeeds,
	"latency": func() []*sim.Run {
		return perftestRuns(sim.Perftest{Test: "write_lat", Latency: []sim.LatencyRow{
			{Size: 2, Iterations: 1000, Min: 1, Max: 7, Typical: 2, Mean: 3, Stdev: 0.5, P99: 5, P999: 6}, {Size: 8 << 20, Iterations: 5, Max: 1234.567},
		}})
	},
	"bandwidth": func() []*sim.Run {
		return perftestRuns(sim.Perftest{Test: "write_bw", Bandwidth: []sim.BandwidthRow{
			{Size: 65536, Iterations: 5000, Peak: 8.388608, Mean: 4.194304, Mpps: 0.008},
		}})
	},
	"flows":      flowRuns,
	"parameters": parameterRuns,
}

// In a transcript, "table", "csv" or "parameters" takes of=NAME, from madeUp. A table also takes seeds=N, adapter=A and breakdown.
func TestSim(t *testing.T) {
	datadriven.Walk(t, "testdata/sim", func(t *testing.T, file string) {
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
			name, seeds, study := "", 1, sim.Study{Breakdown: d.HasArg("breakdown")}
			d.ScanArgs(t, "of", &name)
			d.MaybeScanArgs(t, "seeds", &seeds)
			d.MaybeScanArgs(t, "adapter", &study.Adapter)
			result := sim.NewResult(madeUp[name](), seeds)
			write := map[string]func(io.Writer) error{
				"table":      func(w io.Writer) error { return Sim(w, &study, result) },
				"csv":        func(w io.Writer) error { return SimCSV(w, result) },
				"parameters": func(w io.Writer) error { return SimParameters(w, result.Runs) },
			}
			var text strings.Builder
			if err := write[d.Cmd](&text); err != nil {
				d.Fatalf(t, "%v", err)
			}
			return text.String()
		})
	})
}

func TestAnyNumberOfRunsFitsThePage(t *testing.T) {
	name := rapid.StringMatching(`[a-z]{2,9}(:[a-z]{2,5}=[0-9]{1,4}(,[a-z]{2,5}=[0-9]{1,4})?)?`)
	rapid.Check(t, func(t *rapid.T) {
		runs := everyPair(rapid.SliceOfNDistinct(name, 1, 4, rapid.ID).Draw(t, "fabrics"), rapid.SliceOfN(name, 1, 9).Draw(t, "networks"))
		for i, r := range runs {
			r.DataPackets = uint64(777_000 + i)
		}
		var text strings.Builder
		if err := Sim(&text, &sim.Study{}, sim.NewResult(runs, 1)); err != nil {
			t.Fatal(err)
		}
		if lines := strings.Split(text.String(), "\n"); widest(lines) > pageWidth {
			t.Fatalf("a line is %d wide:\n%s", widest(lines), &text)
		}
		for _, r := range runs {
			if n := strings.Count(text.String(), number(r.DataPackets)); n != 1 {
				t.Fatalf("%s on %s has %d columns:\n%s", r.Network, r.Fabric, n, &text)
			}
		}
	})
}

func TestNamesStayTextInCSV(t *testing.T) {
	for name, want := range map[string]string{
		"node-1 HCA-1": "node-1 HCA-1", `a,"b"`: `a,"b"`, "=1+1": "'=1+1", " +1": "' +1", "-1": "'-1", "@a": "'@a",
		"\t=1": `\t=1`, "a\r\n\x1b[2J": `a\r\n\x1b[2J`,
	} {
		run := &sim.Run{Fabric: name, Network: name, PerFlow: []sim.FlowResult{{From: name, To: name}}}
		var text strings.Builder
		if err := SimCSV(&text, sim.NewResult([]*sim.Run{run}, 1)); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, i := range []int{1, 2, 6, 7} {
			if got := rows[1][i]; got != want {
				t.Errorf("%q in column %s reads %q, want %q", name, rows[0][i], got, want)
			}
		}
	}
}
