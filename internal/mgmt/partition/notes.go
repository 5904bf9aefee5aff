package partition

import (
	"fmt"

	"github.com/ibfab/ibfab/topology"
)

// maxNotes keeps the file of another cluster from drawing a note for each of its ports.
const maxNotes = 100

type notebook struct {
	file    string
	notes   []topology.Note
	dropped int
}

func (b *notebook) add(kind topology.NoteKind, line int, format string, args ...any) {
	if len(b.notes) > maxNotes {
		b.dropped++
		return
	}
	b.notes = append(b.notes, topology.Note{Kind: kind, File: b.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

// all returns the notes. If some were dropped, the last says how many.
func (b *notebook) all() []topology.Note {
	if b.dropped > 0 {
		b.notes[maxNotes].Message = fmt.Sprintf("%d more notes, from this line on, are left out; correct those above to see them", b.dropped+1)
	}
	return b.notes
}
