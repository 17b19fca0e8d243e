package view

import (
	"lakefs-mount/internal/batch"
	"lakefs-mount/parquetio"
)

// shareReader reads the kept rows of a row group, and only the leaves that the shape needs.
type shareReader struct {
	*share
	scanner *parquetio.Scanner
	leaves  []int
	wanted  []batch.Span // the rows that are yet to come, counted from the group's start

	first, end uint32       // the rows of the last batch that was read, counted likewise
	taken      []batch.Span // those that were kept of them, counted from first
	picked     *batch.Batch
}

func (s *share) newReader(scratchDir string) (_ *shareReader, err error) {
	r := &shareReader{share: s, leaves: s.sources(), wanted: s.spans(), picked: s.file.NewBatch()}
	if s.keep == nil {
		r.wanted = []batch.Span{{End: uint32(s.rows)}}
	}
	r.scanner, err = s.NewScanner(scratchDir, r.leaves)
	return r, err
}

func (r *shareReader) close() { r.scanner.Close() }

// next returns more rows in the shape's stored columns, which are valid until the next call, or nil.
// It converts only the kept rows, as one that was deleted need not fit.
func (r *shareReader) next() (*batch.Batch, error) {
	for len(r.wanted) > 0 {
		b, err := r.scanner.Next()
		if b == nil {
			return nil, err
		}
		r.first, r.end = r.end, r.end+uint32(b.Rows)
		switch r.picked.Rows = r.take(); r.picked.Rows {
		case 0:
		case b.Rows:
			return r.plan.Apply(b, 0)
		default:
			for _, leaf := range r.leaves {
				r.picked.Columns[leaf].Keep(&b.Columns[leaf], r.taken)
			}
			return r.plan.Apply(r.picked, 0)
		}
	}
	return nil, nil
}

// take moves the rows of the last batch from wanted to taken, and counts them.
func (r *shareReader) take() (rows int) {
	for r.taken = r.taken[:0]; len(r.wanted) > 0 && r.wanted[0].Start < r.end; {
		span := batch.Span{Start: r.wanted[0].Start - r.first, End: min(r.wanted[0].End, r.end) - r.first}
		r.taken, rows = append(r.taken, span), rows+int(span.End-span.Start)
		if r.wanted[0].Start = r.end; r.wanted[0].End <= r.end {
			r.wanted = r.wanted[1:]
		}
	}
	return rows
}
