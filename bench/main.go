//go:build linux

// Command bench measures a live fabric beside TCP on loopback, in one run.
// Timings on one machine vary from minute to minute, so the two take turns, and
// each figure is the median of its rounds.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"text/tabwriter"
)

var (
	ibfab  = flag.String("ibfab", "bin/ibfab", "the `binary` to measure")
	qperf  = flag.String("qperf", "qperf", "the `binary` that measures TCP")
	rounds = flag.Int("rounds", 7, "how many times to measure each figure")
)

// figure is one quantity, and its peer's if it has one.
type figure struct {
	name, unit string
	ours, peer func() (float64, error)
	target     string
	met        func(value float64) bool // of the ratio, if there is a peer
}

func figures(tcp *tcpPeer) []figure {
	return []figure{
		{"ib_write_lat, mean", "µs", writeLatency, tcp.latency, "≤ 0.4 × TCP", func(r float64) bool { return r <= 0.4 }},
		{"ib_write_bw, 1 MiB", "Gb/s", writeBandwidth, tcp.bandwidth, "≥ 1.3 × TCP", func(r float64) bool { return r >= 1.3 }},
		{"run -- true, time", "ms", startTime, nil, "< 100", func(v float64) bool { return v < 100 }},
		{"run, resident in all processes", "MiB", residentMemory, nil, "< 40", func(v float64) bool { return v < 40 }},
		{"idle fabric, CPU in a second", "ms", idleCPU, nil, "0", func(v float64) bool { return v == 0 }},
	}
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() error {
	tcp, err := startTCPPeer()
	if err != nil {
		return err
	}
	defer tcp.stop()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tibfab (range)\tTCP (range)\tratio\ttarget")
	for _, f := range figures(tcp) {
		log.Printf("measuring %s", f.name)
		var ours, peer samples
		for range max(1, *rounds) {
			if err := ours.take(f.ours); err != nil {
				return err
			}
			if err := peer.take(f.peer); err != nil {
				return err
			}
		}
		value, ratio, verdict := ours.median(), "", "met"
		if f.peer != nil {
			value /= peer.median()
			ratio = fmt.Sprintf("%.2f", value)
		}
		if !f.met(value) {
			verdict = "MISSED"
		}
		fmt.Fprintf(table, "%s, %s\t%v\t%v\t%s\t%s\t%s\n", f.name, f.unit, ours, peer, ratio, f.target, verdict)
	}
	return table.Flush()
}

// samples are kept in order.
type samples []float64

func (s *samples) take(measure func() (float64, error)) error {
	if measure == nil {
		return nil
	}
	v, err := measure()
	*s = append(*s, v)
	slices.Sort(*s)
	return err
}

func (s samples) median() float64 { return (s[len(s)/2] + s[(len(s)-1)/2]) / 2 }

func (s samples) String() string {
	if len(s) == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f (%.1f–%.1f)", s.median(), s[0], s[len(s)-1])
}
