//go:build linux

package e2e

import (
	"strings"
	"testing"
)

// TestPortsThroughVerbs runs the cases of port events, path migration and multicast. Some call `ibfab link` themselves.
func TestPortsThroughVerbs(t *testing.T) {
	program := compile(t, "ports")
	for _, c := range strings.Fields(newSandbox(t).run(program)) {
		t.Run(c, func(t *testing.T) {
			s := newSandbox(t)
			s.up("-f", s.copyIn("testdata/two-ports.yaml"))
			checkMatch(t, s.run("ibfab", "exec", "host", "--", program, c), `^passed$`)
		})
	}
}

func TestPerftestMulticast(t *testing.T) {
	for _, program := range []string{"ib_send_bw", "ib_send_lat"} {
		t.Run(program, func(t *testing.T) {
			need(t, program)
			out := newSandbox(t).run("ibfab", "pair", "--", program, "-c", "UD", "-g", "-s", "1000", "-F", "-n", "100", "-p", freePort(t))
			checkMatch(t, out, `remote address: LID 0xc0\w\w QPN 0xffffff`)
			if len(matches(out, `^ 1000\s+100\s+\d+\.\d+`)) != 2 {
				t.Errorf("want both sides to finish:\n%s", out)
			}
		})
	}
}
