package parquetio

import "lakefs-mount/internal/column/batch"

// sieve drops the unwanted rows from the slices of one leaf, before any value is looked up or converted.
type sieve struct {
	wanted  []batch.Span // ascending; those that have passed are cut off
	row     int          // the next to start
	keeping bool         // the row before it
	data    []byte
}

// isDone reports whether nothing more would pass.
func (s *sieve) isDone() bool { return !s.keeping && s.gap() == beyondAll }

const beyondAll = 1 << 30

// gap returns how many rows lie before the next one that is wanted.
func (s *sieve) gap() int {
	for len(s.wanted) > 0 && int(s.wanted[0].End) <= s.row {
		s.wanted = s.wanted[1:]
	}
	if len(s.wanted) == 0 {
		return beyondAll
	}
	return min(max(0, int(s.wanted[0].Start)-s.row), beyondAll-1)
}

// skip passes over some rows, unless it wants any of them.
func (s *sieve) skip(rows int) bool {
	if s.gap() < rows {
		return false
	}
	s.row, s.keeping = s.row+rows, false
	return true
}

// advance returns the end of the entries that go the same way as the given one, and sets keeping for them.
func (s *sieve) advance(slice *batch.Column, entry int) (end int) {
	if end = slice.EndOfRows(entry, 0); end > entry { // a row goes on from the last slice
		return end
	}
	rows := s.gap()
	if s.keeping = rows == 0; s.keeping {
		rows = int(s.wanted[0].End) - s.row
	}
	if end = slice.EndOfRows(entry, rows); slice.Repeated {
		s.row += batch.Count(slice.Rep[entry:end], 0)
	} else {
		s.row += end - entry
	}
	return end
}

// sift works in place. The slice's values may be in indexes, of which it returns those that are left.
func (s *sieve) sift(slice *batch.Column, indexes []uint32) []uint32 {
	isDense, entries, values := len(indexes)+slice.Values() == len(slice.Def), 0, 0
	s.data = s.data[:0]
	for entry, value := 0, 0; entry < len(slice.Def); {
		end := s.advance(slice, entry)
		if s.keeping && end-entry == len(slice.Def) {
			return indexes
		}
		valueEnd := end
		if !isDense {
			valueEnd = value + batch.Count(slice.Def[entry:end], slice.MaxDef)
		}
		if s.keeping {
			if copy(slice.Def[entries:], slice.Def[entry:end]); slice.Repeated {
				copy(slice.Rep[entries:], slice.Rep[entry:end])
			}
			switch {
			case len(indexes) > 0:
				copy(indexes[values:], indexes[value:valueEnd])
			case slice.Width == 0:
				copy(slice.Spans[values:], slice.Spans[value:valueEnd])
			default: // Data may be the chunk itself
				s.data = append(s.data, slice.Data[value*slice.Width:valueEnd*slice.Width]...)
			}
			entries, values = entries+end-entry, values+valueEnd-value
		}
		entry, value = end, valueEnd
	}
	slice.Def, slice.Rep, slice.Spans = slice.Def[:entries], slice.Rep[:min(entries, len(slice.Rep))], slice.Spans[:min(values, len(slice.Spans))]
	if slice.Width > 0 {
		slice.Data = s.data
	}
	return indexes[:min(values, len(indexes))]
}
