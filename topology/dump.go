package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ibfab/ibfab/internal/textfile"
)

// A dumpReader turns the lines of one format into a survey.
type dumpReader interface {
	// line returns errForeign or errFragment for a line that does not begin as the format's do.
	line(text string) error
	finish() error
}

var (
	errForeign  = errors.New("not a line of this format")
	errFragment = errors.New("a piece of a line of this format")
)

// A dumpFormat is known by the first line of a file that has its signature.
type dumpFormat struct {
	name      string
	signature *regexp.Regexp
	open      func(*survey) dumpReader
	typed     bool // by people, and not printed by a tool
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
	{name: "topology.conf", open: newSlurmReader, typed: true, signature: regexp.MustCompile(`^(?i:SwitchName\s*=)`)},
	{name: "htsim", open: newHtsimReader, typed: true, signature: regexp.MustCompile(`^(?i:(Tiers|Podsize)\s+\d)`)},

	{signature: regexp.MustCompile(`^((Unicast|Multicast) m?lids \[|\w*(dump_ucast_routes|ucast_mgr_dump_\w+): *Switch)`),
		refusal: "this file holds forwarding tables, not a fabric; give it with --routes, and the output of ibnetdiscover as the fabric"},
	{signature: regexp.MustCompile(`^[\w.-]*\s*=\s*0x[0-9a-fA-F]{1,4}\s*(,[^:]*:|:)`),
		refusal: "this file is a partitions.conf, which lists no switches or links; give the output of ibnetdiscover as the fabric"},
	{signature: regexp.MustCompile(`^0x[0-9a-fA-F]{12,16}\s+("[^"]*"|[^\s"]+)\s*(#.*)?$`),
		refusal: "this file is a node-name map, which lists no links; give the output of ibnetdiscover as the fabric"},
	{signature: regexp.MustCompile(`^(?i:BlockName\s*=)`),
		refusal: "this topology.conf lists blocks, which say nothing of switches; give one with SwitchName lines, or the output of ibnetdiscover"},
	{signature: regexp.MustCompile(`^(ibnetdiscover|iblinkinfo): iberror: `),
		refusal: "this file holds the error of a tool that found no fabric; run it again as root, on a host whose port is up"},
	{signature: regexp.MustCompile(`^Connections\s+\d+$`),
		refusal: "this file is a traffic matrix of htsim, not a fabric; give its .topo file"},
}

// detect returns the format of a dump and the line that gives it away, or nil for what can only be YAML.
// A session's log may have other things before the dump, so a refusal waits for the end.
func detect(text string) (refused *dumpFormat, at int) {
	for number, line := range dumpLines(text) {
		if line == "version: 1" {
			return nil, 0
		}
		if isChatter(line) {
			continue
		}
		for i, format := range dumpFormats {
			switch {
			case format.open == nil && refused != nil || !format.signature.MatchString(line):
			case format.open != nil:
				return &dumpFormats[i], number
			default:
				refused, at = &dumpFormats[i], number
			}
		}
	}
	return refused, at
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
	data, err := textfile.ReadAll(r, maxDumpSize)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("the file is larger than %d MiB, which is more than the dump of a full subnet; "+
			"give one dump, with nothing else in the file", maxDumpSize>>20)
	}
	if err != nil {
		return nil, position{file: name}.errorf("%w", err)
	}
	return data, nil
}

// readDump returns the valid fabric that data holds, or nil if data is no dump. Links and
// switches take from def what the dump does not say.
func readDump(name string, data []byte, def defaults) (*Fabric, error) {
	text := textfile.Decode(data)
	format, number := detect(text)
	if format == nil {
		return nil, checkMeantAsYAML(name, text)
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

// checkMeantAsYAML spares the owner of some other file a complaint about its indentation.
func checkMeantAsYAML(name, text string) error {
	lower := strings.ToLower(name)
	if strings.HasSuffix(lower, ".yaml") || strings.HasSuffix(lower, ".yml") || descriptionKey.MatchString(text[:min(len(text), maxFileSize)]) {
		return nil
	}
	cause := "no line of this file describes a fabric"
	if strings.TrimSpace(text) == "" {
		cause = "the file is empty"
	} else if strings.HasPrefix(text, "\x1f") {
		cause = "the file is compressed"
	}
	return position{file: name}.errorf("%s; give the plain output of ibnetdiscover or iblinkinfo, a net file of ibsim, a .lst or .topo file, "+
		`a topology.conf, or YAML that begins with "version: %d"`, cause, formatVersion)
}

var descriptionKey = regexp.MustCompile(`\b(version|base|hosts|switches|links)["']?\s*:`)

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
	leaveOut := func(l numbered) {
		s.notef(Trimmed, l.number, "%s is no line of %s, and is left out; mend it or remove it", quote(l.text), format.name)
	}
	for number, line := range dumpLines(text) {
		if isChatter(line) {
			continue
		}
		s.line = number
		var garbled *garbledError
		switch err := cmp.Or(r.line(line), s.checkSize()); {
		case err == nil:
			for _, l := range foreign {
				leaveOut(l)
			}
			begun, foreign = true, nil
		case errors.Is(err, errFragment):
			leaveOut(numbered{number, line})
		case errors.Is(err, errForeign):
			if begun && len(foreign) <= maxNotes {
				foreign = append(foreign, numbered{number, line})
			}
		case !errors.As(err, &garbled):
			return position{s.file, number}.errorf("%w", err)
		case format.typed:
			return position{s.file, number}.errorf("this line of %s %w; mend it", format.name, err)
		case begun && strings.HasSuffix(strings.TrimRight(text, " \t"), line) && number > strings.Count(text, "\n"):
			s.notef(Trimmed, number, "the file ends in the middle of this line, which is left out; take a whole dump")
		default:
			return position{s.file, number}.errorf("this line of %s %w; mend it, or save the dump again with no lines wrapped or cut", format.name, err)
		}
	}
	return r.finish()
}

// A garbledError is a line that belongs to the format and breaks its rules.
type garbledError struct{ expected, found string }

func (e *garbledError) Error() string {
	if e.found == "" {
		return "ends where " + e.expected + " should be"
	}
	return fmt.Sprintf("has %s where %s should be", quote(e.found), e.expected)
}

// unrecognised judges a line whose beginning says nothing, by whether it holds any of a format's marks.
func unrecognised(line string, marks ...string) error {
	for _, mark := range marks {
		if strings.Contains(line, mark) {
			return errFragment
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
