package textio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/xlsx"
)

// headerHints returns what the options and the table say about the header.
func (in *Input) headerHints() delimited.Hints {
	hints := in.Options.hints
	hints.DefaultDelimiter, hints.Known, hints.Rules = ',', in.Known, &in.Options.Rules
	if in.Format == TSV {
		hints.DefaultDelimiter = '\t'
	}
	return hints
}

// sniff finds the dialect and the header of a delimited file or a sheet.
func (f *File) sniff() (*delimited.Header, error) {
	hints := f.headerHints()
	hints.IsSheet = f.book != nil
	text, err := f.text(nil)
	if err != nil {
		return nil, err
	}
	start, err := readStart(text, hints)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, withLineNumber(err, 1, start)
	}
	return delimited.Sniff(start, err != nil, hints)
}

// readStart reads as much text as sniffing looks at. The error is io.EOF if the text ends sooner.
func readStart(text io.Reader, hints delimited.Hints) (_ []byte, err error) {
	const leastBytes, mostBytes, leastLines = 128 << 10, 4 << 20, 20
	var start bytes.Buffer
	for err == nil && start.Len() < mostBytes && delimited.CountLines(start.Bytes()) < int64(hints.HeaderLine+leastLines) {
		_, err = io.CopyN(&start, text, int64(max(leastBytes, start.Len())))
	}
	return start.Bytes(), err
}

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

// classify finds the file's non-data records and short rows, and gives notice of them.
func (f *File) classify() (*delimited.Classification, error) {
	found, err := f.header.Classify(func(visit func(text []byte, firstLine int64) error) error {
		return f.eachBlock(nil, func(b *block) error {
			defer b.release()
			return visit(b.text, b.firstLine)
		})
	})
	if err != nil {
		return nil, err
	}
	if f.NonData != nil {
		*f.NonData = found.NonData
	}
	for _, kind := range []delimited.Kind{delimited.Units, delimited.Totals, delimited.Note} {
		records := slices.DeleteFunc(slices.Clone(found.NonData), func(r delimited.NonDataRecord) bool { return r.Kind != kind })
		if len(records) == 0 {
			continue
		}
		var more string
		if len(records) > 1 {
			more = fmt.Sprintf(", with %d more", len(records)-1)
		}
		f.notice("has %s in line %d, %.40q, which is left out%s; --skip-lines none loads such lines as data", kind, records[0].Line, records[0].Text, more)
	}
	if found.Short > 0 {
		f.notice("has %s with fewer values than the header, from line %d on, and the missing last ones are null",
			english.Plural(int(found.Short), "row", ""), found.FirstShort)
	}
	return found, nil
}
