package textio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/xlsx"
)

// sheetCandidate is a sheet that may hold the table.
type sheetCandidate struct {
	sheet  xlsx.Sheet
	header *delimited.Header
	err    error // the error from sniffing its header
}

// likelihood ranks a sheet: highest if it has the known columns, and then if it looks like a table rather than notes.
func (c sheetCandidate) likelihood() int {
	const mostLinesOfNotes = 10
	switch h := c.header; {
	case c.err != nil:
		return 2 // a sheet that fails cannot be ruled out
	case len(h.Names) == 0:
		return 0
	case h.Matches > 0:
		return 2 + h.Matches
	case len(h.Names) > 1 && h.FirstRows > 0, h.FirstRows > mostLinesOfNotes:
		return 2
	}
	return 1
}

// openWorkbook chooses the sheet that --sheet names, or else the single most likely one.
func (f *File) openWorkbook() (err error) {
	if f.book, err = xlsx.Open(f.Bytes, f.Bytes.Size(), f.ScratchDir); err != nil {
		return err
	}
	var found []sheetCandidate
	var names []string
	for _, f.sheet = range f.book.Sheets {
		names = append(names, fmt.Sprintf("%q", f.sheet.Name))
		if wanted := f.Options.sheet; wanted == "" && !f.sheet.Hidden || strings.EqualFold(wanted, f.sheet.Name) {
			c := sheetCandidate{sheet: f.sheet}
			c.header, c.err = f.sniff()
			found = append(found, c)
		}
	}
	slices.SortStableFunc(found, func(a, b sheetCandidate) int { return cmp.Compare(b.likelihood(), a.likelihood()) })
	switch list := strings.Join(names[:min(len(names), 20)], ", "); {
	case len(found) == 0:
		return fmt.Errorf("it has no such sheet, or only hidden ones; give --sheet one of %s", list)
	case len(found) == 1 || found[1].likelihood() == 0:
	case found[0].likelihood() == found[1].likelihood():
		return fmt.Errorf("it is ambiguous which sheet holds the table; give --sheet one of %s", list)
	default:
		f.notice("has the sheets %s, and only %q is read; --sheet can name another", list, found[0].sheet.Name)
	}
	if f.sheet, f.header = found[0].sheet, found[0].header; found[0].err != nil {
		return fmt.Errorf("sheet %q: %w", f.sheet.Name, found[0].err)
	}
	return nil
}
