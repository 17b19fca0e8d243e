package input

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Preview returns the first rows as Feed reads them. It leaves out the columns that none of them
// has, unless they will be null. It reports no progress.
func (s *Reader) Preview(ctx context.Context, target Destination, rows int) (*batch.Layout, *batch.Batch, error) {
	layout, keepsAbsent := target.batchLayout(), target.Loose == nil
	sink := &previewSink{rows: layout.NewBatch(), wanted: rows, present: make([]bool, len(layout.Columns))}
	target.Loose, target.OnlyBatches, s.options.Progress = layout, true, nil
	for _, f := range s.files {
		if err := s.feed(ctx, f, target, sink); errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return nil, nil, err
		}
	}
	var shown schema.Schema
	first := &batch.Batch{Rows: sink.rows.Rows}
	for i, n := range layout.Columns {
		if isStored := i < len(target.Layout.Columns); sink.present[i] || isStored && (keepsAbsent || first.Rows == 0) {
			shown.Fields, first.Columns = append(shown.Fields, n.Field), slices.Concat(first.Columns, sink.rows.Columns[n.First:n.End])
		}
	}
	return batch.NewLayout(shown), first, nil
}

var errEnough = errors.New("enough rows")

type previewSink struct {
	Sink    // no row groups come
	rows    *batch.Batch
	wanted  int
	present []bool // by column
}

func (p *previewSink) Add(b *batch.Batch) error {
	taken := min(b.Rows, p.wanted-p.rows.Rows)
	for i := range b.Columns {
		head, _ := b.Columns[i].Cut(taken)
		p.rows.Columns[i].Append(&head)
	}
	for column, absent := range b.Absent {
		lacking, _ := slices.BinarySearch(absent, int32(taken))
		p.present[column] = p.present[column] || lacking < taken
	}
	if p.rows.Rows += taken; p.rows.Rows == p.wanted {
		return errEnough
	}
	return nil
}
