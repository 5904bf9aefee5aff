// Package lft reads and writes dumps of linear forwarding tables: those of
// ibroute and dump_fts, and OpenSM's opensm-lfts.dump and opensm.fdbs.
package lft

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/textfile"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

const (
	maxLine     = 64 << 10
	maxSwitches = 8192 // with every LID in use, 400 MB of tables
)

// dump is a file as it stands, before it is matched with a fabric.
type dump struct {
	file   string
	tables []*table
	owners map[wire.LID]owner // where the file says whose a LID is
}

type table struct {
	guid  topology.GUID
	line  int
	ports routing.Table
}

type owner struct {
	guid topology.GUID
	line int
}

func (d *dump) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", d.file, line, fmt.Sprintf(format, args...))
}

var (
	heading = regexp.MustCompile(`(?i)(?:Unicast\s*lids.*?guid|dump_ucast_routes:\s*Switch)\s*0x([0-9a-f]{1,16})\b`)
	escapes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|--More--(\(\d+%\))?|[\x08\x1a]`)
)

// scan passes over banners, prompts and tools' complaints, but never over a line that begins as an entry does.
func scan(file string, r io.Reader) (*dump, error) {
	d := &dump{file: file, owners: make(map[wire.LID]owner)}
	lines := textfile.NewScanner(r, maxLine)
	var current *table
	multicast, line := false, 0
	for lines.Scan() {
		line++
		text := lines.Text()
		if strings.ContainsAny(text, "\x1b\x08\x1a") || strings.Contains(text, "--More--") {
			text = escapes.ReplaceAllString(text, "")
		}
		text = strings.TrimSpace(strings.ReplaceAll(text, "\u00a0", " "))
		isEntry := strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X")
		switch {
		case isEntry && multicast:
		case isEntry && current == nil:
			return nil, d.errorf(line, "this entry comes before the heading that names its switch; dump the tables again, from their start")
		case isEntry:
			if err := d.addEntry(current, text, line); err != nil {
				return nil, err
			}
		case strings.HasPrefix(text, "Multicast mlids"):
			multicast = true
		default:
			m := heading.FindStringSubmatch(text)
			if m == nil {
				continue
			}
			if len(d.tables) == maxSwitches {
				return nil, d.errorf(line, "there are more than %d tables; give those of one subnet, once", maxSwitches)
			}
			guid, _ := strconv.ParseUint(m[1], 16, 64)
			current, multicast = &table{guid: topology.GUID(guid), line: line}, false
			d.tables = append(d.tables, current)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, d.errorf(line+1, "the line is longer than %d KiB; give the tables as plain text", maxLine>>10)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", file, err)
	case len(d.tables) == 0:
		return nil, fmt.Errorf("%s: there is no forwarding table in it; give the output of dump_fts or ibroute, or OpenSM's opensm-lfts.dump or opensm.fdbs", file)
	}
	return d, nil
}

// addEntry reads "0x0001 019 : (Switch portguid 0x...", with # for the colon in
// OpenSM's dump, or the "0x0001 : 005 : 03 : yes" of its fdbs file.
func (d *dump) addEntry(t *table, text string, line int) error {
	lidText, rest := nextField(text[2:])
	portText, rest := nextField(rest)
	number, err := strconv.ParseUint(lidText, 16, 16)
	lid := wire.LID(number)
	if err != nil || lid > wire.MaxUnicastLID {
		return d.errorf(line, "%q is not a unicast LID; dump the tables again", "0x"+lidText[:min(len(lidText), 20)])
	}
	if strings.EqualFold(portText, "UNREACHABLE") || lid == 0 {
		return nil
	}
	port, err := strconv.ParseUint(portText, 10, 8)
	if err != nil || len(portText) != 3 {
		return d.errorf(line, "the entry for LID %d has no port from 000 to 255; the line may be cut short, so dump the tables again", lid)
	}
	for len(t.ports) <= int(lid) {
		t.ports = append(t.ports, routing.NoRoute)
	}
	if old := t.ports[lid]; old != routing.NoRoute && old != topology.PortNum(port) {
		return d.errorf(line, "LID %d goes to port %d here and to port %d above; the heading of a switch may be lost, so dump the tables again", lid, port, old)
	}
	t.ports[lid] = topology.PortNum(port)

	if _, known := d.owners[lid]; !known {
		_, guidText, _ := strings.Cut(strings.ToLower(rest), "portguid 0x")
		guidText, _, _ = strings.Cut(strings.ReplaceAll(guidText, ")", ":"), ":")
		if guid, err := strconv.ParseUint(guidText, 16, 64); err == nil && len(guidText) == 16 {
			d.owners[lid] = owner{topology.GUID(guid), line}
		}
	}
	return nil
}

func nextField(text string) (field, rest string) {
	text = strings.TrimLeft(text, " \t:")
	if end := strings.IndexAny(text, " \t:#"); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}
