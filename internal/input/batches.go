package input

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Batches calls visit with the rows that Feed would send, and with the name of their file. A batch is valid during the call.
func (r *Reader) Batches(ctx context.Context, dest Destination, visit func(file string, rows *batch.Batch) error) error {
	dest.Loose, dest.OnlyBatches, dest.Advise = dest.Layout, true, nil
	if !r.hasColumns {
		r.expected = dest.ExpectedColumns()
	}
	for _, f := range r.files {
		if err := r.feed(ctx, f, dest, batchSink{add: func(b *batch.Batch) error { return visit(f.name, b) }}); err != nil {
			return err
		}
	}
	return nil
}

type batchSink struct {
	Sink // nil, as Destination.OnlyBatches rules out calls to AddGroup
	add  func(*batch.Batch) error
}

func (s batchSink) Add(b *batch.Batch) error { return s.add(b) }

// Preview returns the first rows as Feed would read them, and reports no progress. It omits the columns that
// none of those rows has, unless the write will set them to null.
func (r *Reader) Preview(ctx context.Context, dest Destination, rows int) (*batch.Layout, *batch.Batch, error) {
	layout, keepsAbsent := dest.batchLayout(), dest.Loose == nil
	head, present := layout.NewBatch(), make([]bool, len(layout.Columns))
	sink := batchSink{add: func(b *batch.Batch) error {
		taken := min(b.Rows, rows-head.Rows)
		for i := range b.Columns {
			column, _ := b.Columns[i].Cut(taken)
			head.Columns[i].Append(&column)
		}
		for column, absent := range b.Absent {
			lacking, _ := slices.BinarySearch(absent, int32(taken))
			present[column] = present[column] || lacking < taken
		}
		if head.Rows += taken; head.Rows == rows {
			return errEnough
		}
		return nil
	}}
	dest.Loose, dest.OnlyBatches, r.options.Progress = layout, true, nil
	for _, f := range r.files {
		if err := r.feed(ctx, f, dest, sink); errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return nil, nil, err
		}
	}
	var shown schema.Schema
	first := &batch.Batch{Rows: head.Rows}
	for i, n := range layout.Columns {
		if isStored := i < len(dest.Layout.Columns); present[i] || isStored && (keepsAbsent || first.Rows == 0) {
			shown.Fields, first.Columns = append(shown.Fields, n.Field), slices.Concat(first.Columns, head.Columns[n.First:n.End])
		}
	}
	return batch.NewLayout(shown), first, nil
}

var errEnough = errors.New("enough rows")
