package parquetio

import "lakefs-mount/internal/column/batch"

// rowFilter drops unwanted rows from the slices of one leaf, before any value is looked up or converted. Rewrite and Scanner
// share it. A page of a flat column that has no wanted row is not even decoded.
type rowFilter struct {
	wanted  []batch.Span // ascending; a range is removed once it has been passed
	row     int          // the next row to start
	keeping bool         // whether the previous row was wanted
	data    []byte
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
	isDense, entries, values := len(indexes)+slice.Values() == len(slice.Def), 0, 0
	f.data = f.data[:0]
	for entry, value := 0, 0; entry < len(slice.Def); {
		end := f.advance(slice, entry)
		if f.keeping && end-entry == len(slice.Def) {
			return indexes
		}
		valueEnd := end
		if !isDense {
			valueEnd = value + batch.Count(slice.Def[entry:end], slice.MaxDef)
		}
		if f.keeping {
			if copy(slice.Def[entries:], slice.Def[entry:end]); slice.Repeated {
				copy(slice.Rep[entries:], slice.Rep[entry:end])
			}
			switch {
			case len(indexes) > 0:
				copy(indexes[values:], indexes[value:valueEnd])
			case slice.Width == 0:
				copy(slice.Spans[values:], slice.Spans[value:valueEnd])
			default: // Data may point into the chunk, which must not change
				f.data = append(f.data, slice.Data[value*slice.Width:valueEnd*slice.Width]...)
			}
			entries, values = entries+end-entry, values+valueEnd-value
		}
		entry, value = end, valueEnd
	}
	slice.Def, slice.Rep, slice.Spans = slice.Def[:entries], slice.Rep[:min(entries, len(slice.Rep))], slice.Spans[:min(values, len(slice.Spans))]
	if slice.Width > 0 {
		slice.Data = f.data
	}
	return indexes[:min(values, len(indexes))]
}
