package transport

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/ibfab/ibfab/internal/wire"
)

// play runs a transcript. Each case starts afresh at its "psn", and each line of
// its input is a verb, a number, and perhaps more words.
func play(t *testing.T, file string, start func(wire.PSN) func(verb string, n int, rest []string) string) {
	datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
		var psn int
		d.ScanArgs(t, "psn", &psn)
		step := start(wire.PSN(psn))
		var out strings.Builder
		for line := range strings.Lines(d.Input) {
			words := strings.Fields(line)
			n, err := strconv.Atoi(words[1])
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(&out, "%s: %s\n", strings.Join(words, " "), step(words[0], n, words[2:]))
		}
		return out.String()
	})
}

func TestRequester(t *testing.T) {
	play(t, "testdata/requester", func(first wire.PSN) func(string, int, []string) string {
		r := NewRequester(first)
		return func(verb string, n int, _ []string) string {
			var answer any = "ok"
			switch verb {
			case "send": // a request of n PSNs
				if !r.Admits(n) {
					return "wait"
				}
				r.Send(n)
			case "ack": // of a PSN
				seq, ok := r.Locate(wire.PSN(n))
				if !ok {
					return "stale"
				}
				r.Acknowledge(seq + 1)
			case "gap": // this and the next two take the retry count
				answer = r.Gap(uint8(n))
			case "timeout":
				answer = r.Timeout(uint8(n))
			case "rnr":
				answer = r.NotReady(uint8(n))
			}
			return fmt.Sprintf("%v, unacked=%d next=%d", answer, r.PSN(r.Unacked()), r.PSN(r.Next()))
		}
	})
}

var opcodes = map[string]wire.Opcode{
	"first": wire.SendFirst, "middle": wire.SendMiddle, "last": wire.SendLast, "only": wire.SendOnly,
	"write-last": wire.WriteLast, "read": wire.ReadRequest,
}

func TestResponder(t *testing.T) {
	play(t, "testdata/responder", func(first wire.PSN) func(string, int, []string) string {
		r := NewResponder(first)
		return func(service string, psn int, rest []string) string {
			judge, op := r.Reliable, opcodes[rest[0]]
			if service == "uc" {
				judge = r.Unreliable
			}
			verdict := judge(wire.PSN(psn), op)
			switch {
			case verdict != Execute:
			case len(rest) > 1: // "rnr"
				r.NotReady()
			case op == wire.ReadRequest:
				r.Executed(op, 4)
			default:
				r.Executed(op, 1)
			}
			return fmt.Sprintf("%v, expected=%d msn=%d", verdict, r.Expected(), r.MSN())
		}
	})
}
