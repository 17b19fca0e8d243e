package parquetio

import "lakefs-mount/internal/column/batch"

// rowFilter drops unwanted rows from the slices of one leaf, before any value is looked up or converted. Rewrite and Scanner
// share it. A page of a flat column that has no wanted row is not even decoded.
type rowFilter struct {
	wanted  []batch.Span // ascending; a range is removed once it has been passed
	row     int          // the next row to start
	keeping bool         // whether the previous row was wanted

	entries, values []batch.Span // the wanted ranges of the current slice
	data            []byte
}

// isDone reports whether no later entry is wanted.
func (f *rowFilter) isDone() bool { return !f.keeping && f.gap() == beyondAll }

const beyondAll = 1 << 30

// gap returns the number of rows before the next wanted row, or beyondAll.
func (f *rowFilter) gap() int {
	for len(f.wanted) > 0 && int(f.wanted[0].End) <= f.row {
		f.wanted = f.wanted[1:]
	}
	if len(f.wanted) == 0 {
		return beyondAll
	}
	return min(max(0, int(f.wanted[0].Start)-f.row), beyondAll-1)
}

// skip passes over the next rows and returns true, unless any of them is wanted.
func (f *rowFilter) skip(rows int) bool {
	if f.gap() < rows {
		return false
	}
	f.row, f.keeping = f.row+rows, false
	return true
}

// advance finds the run of entries, from entry on, that are all wanted or all unwanted. It sets keeping, and returns the run's end.
func (f *rowFilter) advance(slice *batch.Column, entry int) (end int) {
	if end = slice.EndOfRows(entry, 0); end > entry { // a row continues from the previous slice
		return end
	}
	rows := f.gap()
	if f.keeping = rows == 0; f.keeping {
		rows = int(f.wanted[0].End) - f.row
	}
	if end = slice.EndOfRows(entry, rows); slice.Repeated {
		f.row += batch.Count(slice.Rep[entry:end], 0)
	} else {
		f.row += end - entry
	}
	return end
}

// apply filters a slice in place. If the slice's values are dictionary indexes, it filters and returns the indexes.
func (f *rowFilter) apply(slice *batch.Column, indexes []uint32) []uint32 {
	if !slice.Repeated && len(indexes)+slice.Values() == len(slice.Def) {
		f.findRows(len(slice.Def))
		slice.Def = slice.Def[:lengthOf(f.values)] // all levels are the same
	} else {
		f.findEntries(slice)
		if slice.Def = keep(slice.Def[:0], slice.Def, f.entries, 1); slice.Repeated {
			slice.Rep = keep(slice.Rep[:0], slice.Rep, f.entries, 1)
		}
	}
	switch kept := lengthOf(f.values); {
	case kept == len(indexes)+slice.Values():
	case len(indexes) > 0:
		return keep(indexes[:0], indexes, f.values, 1)
	case slice.Width == 0:
		slice.Spans = keep(slice.Spans[:0], slice.Spans, f.values, 1)
	default: // Data may point into the chunk, which must not change
		f.data = keep(f.data[:0], slice.Data, f.values, slice.Width)
		slice.Data = f.data
	}
	return indexes
}

// findRows sets f.values for a slice in which each row is one value.
func (f *rowFilter) findRows(rows int) {
	start, end := uint32(f.row), uint32(f.row+rows)
	f.values, f.row, f.keeping = f.values[:0], f.row+rows, false
	for _, span := range f.wanted {
		if span.Start >= end {
			break
		}
		if span.End > start {
			f.values = append(f.values, batch.Span{Start: max(span.Start, start) - start, End: min(span.End, end) - start})
		}
	}
}

// findEntries sets f.entries and f.values for any slice.
func (f *rowFilter) findEntries(slice *batch.Column) {
	f.entries, f.values = f.entries[:0], f.values[:0]
	for entry, value := 0, 0; entry < len(slice.Def); {
		end := f.advance(slice, entry)
		valueEnd := value + batch.Count(slice.Def[entry:end], slice.MaxDef)
		if f.keeping {
			f.entries = append(f.entries, batch.Span{Start: uint32(entry), End: uint32(end)})
			f.values = append(f.values, batch.Span{Start: uint32(value), End: uint32(valueEnd)})
		}
		entry, value = end, valueEnd
	}
}

func lengthOf(spans []batch.Span) (n int) {
	for _, span := range spans {
		n += int(span.End - span.Start)
	}
	return n
}

// keep appends to dst the ranges of src, whose items have width elements each. dst may be the start of src.
func keep[T any](dst, src []T, ranges []batch.Span, width int) []T {
	for _, span := range ranges {
		if items := src[int(span.Start)*width : int(span.End)*width]; len(items) == 1 {
			dst = append(dst, items[0])
		} else {
			dst = append(dst, items...)
		}
	}
	return dst
}
