package view

import (
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// groupReader reads the kept rows of a row group, and only the leaves that the shape needs.
type groupReader struct {
	*keptGroup
	scanner *parquetio.Scanner
	wanted  []batch.Span // the rows that are yet to come, counted from the group's start
	taken   []batch.Span // those of the last batch, counted likewise
}

func (s *keptGroup) newReader(scratchDir string) (_ *groupReader, err error) {
	keep := s.spans()
	r := &groupReader{keptGroup: s, wanted: slices.Clone(keep)}
	if keep == nil {
		r.wanted = []batch.Span{{End: uint32(s.rows)}}
	}
	r.scanner, err = s.NewScanner(scratchDir, s.storedLeaves(), keep)
	return r, err
}

func (r *groupReader) close() { r.scanner.Close() }

// next returns more rows in the shape's stored columns, which are valid until the next call, or nil.
// It converts only the kept rows, as one that was deleted need not fit.
func (r *groupReader) next() (*batch.Batch, error) {
	if len(r.wanted) == 0 {
		return nil, nil
	}
	b, err := r.scanner.Next()
	if b == nil {
		return nil, err
	}
	r.take(uint32(b.Rows))
	return r.plan.Apply(b, 0)
}

// take moves some rows from wanted to taken.
func (r *groupReader) take(rows uint32) {
	for r.taken = r.taken[:0]; rows > 0; {
		next := &r.wanted[0]
		span := batch.Span{Start: next.Start, End: min(next.End, next.Start+rows)}
		r.taken, rows = append(r.taken, span), rows-(span.End-span.Start)
		if next.Start = span.End; next.Start == next.End {
			r.wanted = r.wanted[1:]
		}
	}
}
