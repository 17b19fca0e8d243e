package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
)

// Rows reads the records below a header.
type Rows struct {
	splitter
	header    *Header
	firstLine int64

	// KeepsEmpty makes a record of empty cells a row.
	KeepsEmpty bool
	// Dropped counts the records that were passed over although they might be rows of nulls.
	Dropped int64
	// SawIndex is set once the first column has had a number but no name, as pandas writes its index.
	SawIndex bool
}

// Rows starts on a text of whole records, whose first line has some number.
func (h *Header) Rows(text []byte, firstLine int64) *Rows {
	return &Rows{splitter: splitter{Dialect: h.Dialect, text: text}, header: h, firstLine: firstLine}
}

// Next returns a cell for each of the header's names, valid until the following call, or nil at the end.
func (r *Rows) Next() ([]Cell, error) {
	for width := len(r.header.Names); r.more(); {
		err := r.next()
		if err == nil && r.isBlank() {
			if isRow := len(r.cells) >= width && !r.isSheet; !isRow {
				continue
			} else if !r.KeepsEmpty {
				r.Dropped++
				continue
			}
		}
		if err == nil && (len(r.cells) != width || len(r.header.unnamed) > 0) {
			err = r.fit(width)
		}
		if err == nil && r.repeatsHeader() {
			err = errors.New("it repeats the header, as when files are joined; remove it, or load the files themselves")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.firstLine+CountLines(r.text[:r.start]), err)
		}
		return r.cells, nil
	}
	return nil, nil
}

func (r *Rows) repeatsHeader() bool {
	top := r.header.cells
	return len(top) > 1 && bytes.Equal(r.cells[0].Text, top[0].Text) &&
		slices.EqualFunc(r.cells, top, func(a, b Cell) bool { return a.Origin == b.Origin && bytes.Equal(a.Text, b.Text) })
}

// Size returns the bytes of the last record.
func (r *Rows) Size() int { return r.at - r.start }

// fit leaves a cell for each name, if that loses nothing.
func (r *Rows) fit(width int) error {
	for r.isSheet && len(r.cells) < width {
		r.cells = append(r.cells, Cell{})
	}
	if extra := r.cells[min(width, len(r.cells)):]; len(r.cells) < width || !r.isSheet && slices.ContainsFunc(extra, hasValue) {
		advice := fmt.Sprintf("put double quotes around a value that holds %q, name every column", r.Delimiter)
		if len(r.cells) < width {
			advice = fmt.Sprintf("complete it, or remove it if %.20q is no row", r.cells[0].Text)
		}
		return fmt.Errorf("it has %s but the header has %d; %s, or give --delimiter, or --header with the header's line",
			english.Plural(len(r.cells), "value", ""), width, advice)
	}
	if beyond := slices.IndexFunc(r.cells[width:], hasValue); beyond >= 0 {
		return unnamedValue(width+beyond, r.cells)
	}
	r.cells = r.cells[:width]
	for _, column := range r.header.unnamed {
		switch c := r.cells[column]; {
		case c.isEmpty():
		case column == 0 && isWholeNumber(c):
			r.SawIndex = true
		default:
			return unnamedValue(column, r.cells)
		}
	}
	return nil
}

func hasValue(c Cell) bool { return !c.isEmpty() }

func isWholeNumber(c Cell) bool {
	return !slices.ContainsFunc(c.Text, func(b byte) bool { return b < '0' || b > '9' })
}

func unnamedValue(column int, cells []Cell) error {
	return fmt.Errorf("column %d has no name, but holds %.40q; name it, or give --header with the header's line", column+1, cells[column].Text)
}
