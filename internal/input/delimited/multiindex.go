package delimited

import (
	"bufio"
	"bytes"
	"io"
	"slices"
)

// FillLevels returns the rows of a sheet with each outer level of an unnamed MultiIndex in every row.
// pandas merges those cells, so that only the first row of a group has the label.
func (h *Header) FillLevels(rows io.Reader) io.Reader {
	f := &levelFiller{dialect: h.Dialect}
	for _, u := range h.Unnamed {
		if u.IsIndex && !u.IsOnlyIndex {
			f.innermost = u.Cell
		}
	}
	if !h.isSheet || f.innermost == 0 {
		return rows
	}
	f.lines = bufio.NewReader(rows)
	return f
}

type levelFiller struct {
	dialect   Dialect
	lines     *bufio.Reader // in a sheet, each is a record
	innermost int
	previous  []byte
	rest      []byte // of previous, not yet read
	err       error
}

func (f *levelFiller) Read(buffer []byte) (int, error) {
	for len(f.rest) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		var line []byte
		line, f.err = f.lines.ReadBytes('\n')
		own := bytes.TrimLeft(line, ",")
		if empty := len(line) - len(own); empty > 0 && empty <= f.innermost {
			if end := f.endOfCells(empty); end > 0 {
				line = slices.Concat(f.previous[:end], own)
			}
		}
		f.previous, f.rest = line, line
	}
	n := copy(buffer, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}

// endOfCells returns the offset after the comma that follows some cells of the previous line, or 0 if it has no more.
func (f *levelFiller) endOfCells(count int) (at int) {
	for range count {
		if at < len(f.previous) && f.previous[at] == f.dialect.quote {
			closing, _ := f.dialect.closing(f.previous, at+1)
			at = max(at, closing)
		}
		comma := bytes.IndexByte(f.previous[at:], ',')
		if comma < 0 {
			return 0
		}
		at += comma + 1
	}
	return at
}
