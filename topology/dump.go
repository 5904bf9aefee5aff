package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// A dumpReader turns the lines of one format into a survey.
type dumpReader interface {
	// line returns errForeign for a line that has nothing of the format about it.
	line(text string) error
	finish() error
}

var errForeign = errors.New("not a line of this format")

// A dumpFormat is known by the first line of a file that has its signature.
type dumpFormat struct {
	name      string
	signature *regexp.Regexp
	open      func(*survey) dumpReader
	// refusal is set in place of open for a file that is often mistaken for a fabric.
	refusal string
}

var dumpFormats = []dumpFormat{
	{name: "ibnetdiscover", open: newNetReader,
		signature: regexp.MustCompile(`^(?i:(Switch|Ca|Hca|Rt)\s*\d+\s*"|vendid=0x|\[\d+\](\([0-9a-f]+\))?\s*"[SHR]-)`)},
	{name: "ibnetdiscover -p", open: newPortListReader, signature: regexp.MustCompile(`^(?i:(SW|CA|RT)\s+\d+\s+\d+\s+0x)`)},
	{name: "iblinkinfo", open: newLinkInfoReader,
		signature: regexp.MustCompile(`^(Switch:? +0x[0-9a-fA-F]+ .*:$|(0x|\d+ ).*\] *==\()`)},
	{name: ".lst", open: newLSTReader, signature: regexp.MustCompile(`^\{\s*\S+\s+Ports:`)},
	{name: "topology.conf", open: newSlurmReader, signature: regexp.MustCompile(`^(?i:SwitchName\s*=)`)},
	{name: "htsim", open: newHtsimReader, signature: regexp.MustCompile(`^(?i:(Tiers|Podsize)\s+\d)`)},

	{signature: regexp.MustCompile(`^((Unicast|Multicast) m?lids \[|\w*(dump_ucast_routes|ucast_mgr_dump_\w+): *Switch)`),
		refusal: "this file holds forwarding tables, not a fabric; give it with --routes, and the output of ibnetdiscover as the fabric"},
	{signature: regexp.MustCompile(`^[\w.-]*\s*=\s*0x[0-9a-fA-F]{1,4}\s*(,[^:]*:|:)`),
		refusal: "this file is a partitions.conf, which lists no switches or links; give the output of ibnetdiscover as the fabric"},
	{signature: regexp.MustCompile(`^0x[0-9a-fA-F]{12,16}\s+("[^"]*"|[^\s"]+)\s*(#.*)?$`),
		refusal: "this file is a node-name map, which lists no links; give the output of ibnetdiscover as the fabric"},
	{signature: regexp.MustCompile(`^(?i:BlockName\s*=)`),
		refusal: "this topology.conf lists blocks, which say nothing of switches; give one with SwitchName lines, or the output of ibnetdiscover"},
	{signature: regexp.MustCompile(`^Connections\s+\d+$`),
		refusal: "this file is a traffic matrix of htsim, not a fabric; give its .topo file"},
}

// detect returns the format of a dump and the line that gives it away, or nil for what can only be YAML.
func detect(text string) (*dumpFormat, int) {
	for number, line := range dumpLines(text) {
		if line == "version: 1" {
			break
		}
		if isChatter(line) {
			continue
		}
		for i, format := range dumpFormats {
			if format.signature.MatchString(line) {
				return &dumpFormats[i], number
			}
		}
	}
	return nil, 0
}

// isChatter reports comments, and the progress and warnings that the tools mix into their output.
func isChatter(line string) bool {
	for _, prefix := range [...]string{"#", "DR path ", "ibwarn:", "=~=~"} {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	return false
}

// readAll returns a file of up to maxDumpSize bytes.
func readAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDumpSize+1))
	if err != nil {
		return nil, position{file: name}.errorf("%w", err)
	}
	if len(data) > maxDumpSize {
		return nil, position{file: name}.errorf("the file is larger than %d MiB, which is more than the dump of a full subnet; "+
			"give one dump, with nothing else in the file", maxDumpSize>>20)
	}
	return data, nil
}

// readDump returns the valid fabric that data holds, or nil if data is no dump. Links and
// switches take from def what the dump does not say.
func readDump(name string, data []byte, def defaults) (*Fabric, error) {
	text := decode(data)
	format, number := detect(text)
	if format == nil {
		return nil, nil
	}
	if format.refusal != "" {
		return nil, position{name, number}.errorf("%s", format.refusal)
	}
	s := newSurvey(name, def)
	if err := s.read(format, text); err != nil {
		return nil, err
	}
	return s.build()
}

// read skips foreign lines before and after the dump, where banners and
// prompts are. Those within it may be the remains of a record, so they get a note.
func (s *survey) read(format *dumpFormat, text string) error {
	type numbered struct {
		number int
		text   string
	}
	var (
		r       = format.open(s)
		begun   bool
		foreign []numbered
	)
	for number, line := range dumpLines(text) {
		if isChatter(line) {
			continue
		}
		s.line = number
		var garbled *garbledError
		switch err := cmp.Or(r.line(line), s.checkSize()); {
		case errors.Is(err, errForeign):
			if begun && len(foreign) <= maxNotes {
				foreign = append(foreign, numbered{number, line})
			}
		case errors.As(err, &garbled):
			return position{s.file, number}.errorf("cannot read %s as a line of %s: expected %s; mend the line, or save the file again with no lines wrapped or cut",
				quote(line), format.name, garbled.missing)
		case err != nil:
			return position{s.file, number}.errorf("%w", err)
		default:
			for _, l := range foreign {
				s.notef(Trimmed, l.number, "%s is no line of %s, and is left out; mend it or remove it", quote(l.text), format.name)
			}
			begun, foreign = true, nil
		}
	}
	return r.finish()
}

// A garbledError is a line that belongs to the format and breaks its rules.
type garbledError struct{ missing string }

func (e *garbledError) Error() string { return "expected " + e.missing }

func (c *cursor) err() error {
	if c.missing == "" {
		return nil
	}
	return &garbledError{c.missing}
}

// unrecognised judges a line whose beginning says nothing, by whether it holds any of a format's marks.
func unrecognised(line, expected string, marks ...string) error {
	for _, mark := range marks {
		if strings.Contains(line, mark) {
			return &garbledError{expected}
		}
	}
	return errForeign
}

// maxNotes bounds the notes of each kind, so that a ruined file does not fill memory with them.
const maxNotes = 10000

func (s *survey) notef(kind NoteKind, line int, format string, args ...any) {
	switch s.noted[kind]++; {
	case s.noted[kind] <= maxNotes:
		s.notes = append(s.notes, Note{kind, s.file, line, fmt.Sprintf(format, args...)})
	case s.noted[kind] == maxNotes+1:
		s.notes = append(s.notes, Note{kind, s.file, line, fmt.Sprintf("flaws of this kind after the first %d are not listed; take the dump again", maxNotes)})
	}
}
