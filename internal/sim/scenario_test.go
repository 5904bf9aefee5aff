package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/ibfab/ibfab/internal/routing"
)

// TestScenarios runs the files in testdata/scenarios. They have these commands:
//
//	fabric        the preset or the YAML of the runs that follow
//	matrix        a .cm file as their traffic
//	set           other settings for them
//	run [as=NAME] settings of its own, and then expectations
//
// A setting is a flag of `ibfab sim` without its dashes. An expectation is such as
//
//	expect fct_us.max < 0.5 * NAME:fct_us.max
//
// A figure is a path into the JSON, or flows.N.Field of a [FlowResult]; a * for N stands for each.
// The output holds only what chance has no part in. With -v, every figure is logged.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		s := scenario{results: map[string]any{}}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "fabric":
				s.shared = setup{fabric: d.Input}
			case "matrix":
				s.shared.traffic = filepath.Join(t.TempDir(), "flows.cm")
				if err := os.WriteFile(s.shared.traffic, []byte(d.Input), 0o600); err != nil {
					t.Fatal(err)
				}
			case "set":
				s.shared, _ = s.read(t, d)
			case "run":
				return s.run(t, d)
			default:
				d.Fatalf(t, "there is no command %q", d.Cmd)
			}
			return ""
		})
	})
}

type scenario struct {
	shared  setup
	results map[string]any // by name; the latest run also has the empty one
}

func (s *scenario) read(t *testing.T, d *datadriven.TestData) (own setup, expectations []string) {
	own = s.shared
	for line := range strings.Lines(d.Input) {
		line, _, _ = strings.Cut(line, "#")
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "network":
			own.network = value
		case "adapter":
			own.adapter = value
		case "engine":
			own.engine = routing.Engine(value)
		case "traffic":
			own.traffic += " " + value
		case "fault":
			own.faults += " " + value
		case "without":
			own.without += " " + value
		case "expect":
			expectations = append(expectations, value)
		case "":
		default:
			d.Fatalf(t, "there is no setting %q", key)
		}
	}
	return own, expectations
}

func (s *scenario) run(t *testing.T, d *datadriven.TestData) string {
	own, expectations := s.read(t, d)
	r := own.run(t)
	var result map[string]any
	var flows any
	check(json.Unmarshal(marshal(t, r), &result))
	check(json.Unmarshal(marshal(t, r.PerFlow), &flows))
	result["flows"] = flows
	var name string
	d.MaybeScanArgs(t, "as", &name)
	s.results[""], s.results[name] = result, result
	for _, e := range expectations {
		s.expect(t, d, e)
	}

	if r.Stuck == nil {
		return "completed"
	}
	lines := []string{"stuck: " + r.Stuck.Cause}
	for _, b := range r.Stuck.Buffers {
		lines = append(lines, fmt.Sprintf("  %s -> %s, lane %d", b.From, b.To, b.Lane))
	}
	for _, f := range r.Stuck.Flows {
		lines = append(lines, fmt.Sprintf("%s to %s: %s", f.From, f.To, f.Status))
	}
	return strings.Join(lines, "\n")
}

func (s *scenario) expect(t *testing.T, d *datadriven.TestData, text string) {
	words := strings.Fields(text)
	if len(words) != 3 && (len(words) != 5 || words[3] != "*") {
		d.Fatalf(t, "%q is not of the form A < B, or A < B * C", text)
	}
	bound := s.figures(t, d, words[2])[0]
	if len(words) == 5 {
		bound *= s.figures(t, d, words[4])[0]
	}
	figures, report := s.figures(t, d, words[0]), t.Logf
	for _, x := range figures {
		if !map[string]bool{"<": x < bound, "=": x == bound, ">": x > bound}[words[1]] {
			report = t.Errorf
		}
	}
	report("%s: %s: %.5g against %.5g", d.Pos, text, figures, bound)
}

// figures returns a number, or those at a path.
func (s *scenario) figures(t *testing.T, d *datadriven.TestData, word string) (figures []float64) {
	if x, err := strconv.ParseFloat(word, 64); err == nil {
		return []float64{x}
	}
	name, path, named := strings.Cut(word, ":")
	if !named {
		name, path = "", word
	}
	values := []any{s.results[name]}
	for key := range strings.SplitSeq(path, ".") {
		values = descend(values, key)
	}
	for _, v := range values {
		if x, ok := v.(float64); ok {
			figures = append(figures, x)
		}
	}
	if len(figures) == 0 {
		d.Fatalf(t, "there is no figure %q", word)
	}
	return figures
}

func descend(values []any, key string) (inner []any) {
	for _, v := range values {
		switch v := v.(type) {
		case map[string]any:
			inner = append(inner, v[key])
		case []any:
			for i, element := range v {
				if key == "*" || key == strconv.Itoa(i) {
					inner = append(inner, element)
				}
			}
		}
	}
	return inner
}
