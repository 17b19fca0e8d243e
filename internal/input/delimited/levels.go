package delimited

import (
	"bufio"
	"bytes"
	"io"
	"slices"
)

// FillLevels returns a sheet's rows with the outer levels of an unnamed pandas MultiIndex repeated in every row.
// pandas merges those cells, so only the first row of each group has the label.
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
	lines     *bufio.Reader // in a sheet's text, each line is one record
	innermost int
	previous  []byte
	rest      []byte // the part of previous that has not been read yet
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

// endOfCells returns the offset after the first count cells of the previous line and their comma, or 0 if the line is too short.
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
