package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Feed sends all rows to the sink.
func (r *Reader) Feed(ctx context.Context, dest Destination, to Sink) error {
	sink := &countingSink{Sink: to}
	if len(r.starts) > 0 { // a second pass over the inputs
		r.starts, r.total = nil, r.total+r.done
	}
	return r.feed(ctx, dest, func(*file) Sink {
		r.starts = append(r.starts, sink.rows)
		return sink
	})
}

// feed sends each file's rows to the sink that start returns for it.
func (r *Reader) feed(ctx context.Context, dest Destination, start func(*file) Sink) error {
	if !r.hasColumns {
		r.expected = dest.ExpectedColumns()
	}
	ctx, ahead := r.prefetchObjects(ctx)
	defer ahead.Close()
	for i, f := range r.files {
		ahead.Reach(i)
		if err := r.feedFile(ctx, f, dest, start(f)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) feedFile(ctx context.Context, f *file, dest Destination, sink Sink) error {
	if f.values != nil {
		return f.wrapError(r.feedValues(ctx, f, dest, sink))
	}
	if f.query != nil {
		return f.query.Run(ctx, dest.batchLayout(), func(b *batch.Batch) error {
			if err := dest.refuseFirstValues(b); err != nil {
				return err
			}
			return sink.Add(b)
		})
	}
	return f.with(ctx, func(data *io.SectionReader) error {
		defaults, err := r.defaults(f, &dest)
		if err != nil {
			return dest.explain(err)
		}
		return dest.explain(f.format.feed(r, ctx, f, data, dest, defaults, sink))
	})
}

type countingSink struct {
	Sink
	rows int64
}

func (c *countingSink) Add(b *batch.Batch) error {
	c.rows += int64(b.Rows)
	return c.Sink.Add(b)
}

func (c *countingSink) AddGroup(partition [][]byte, rows int64, parts []parquetio.Part) error {
	c.rows += rows
	return c.Sink.AddGroup(partition, rows, parts)
}

// ErrorAt adds a file name and row number to an error, given how many rows were fed before the row. column may be empty.
func (r *Reader) ErrorAt(rowsBefore int64, column string, err error) error {
	next, _ := slices.BinarySearch(r.starts, rowsBefore+1)
	row := rowsBefore - r.starts[next-1] + 1
	if column == "" {
		return r.files[next-1].wrapError(fmt.Errorf("row %d: %w", row, err))
	}
	return r.files[next-1].wrapError(&convert.RowError{Row: row, Column: column, Err: err})
}

// Batches calls visit with the rows that Feed would send, and with the name of their file. A batch is valid during the call.
func (r *Reader) Batches(ctx context.Context, dest Destination, visit func(file string, rows *batch.Batch) error) error {
	dest.Loose, dest.OnlyBatches, dest.Advise = dest.Layout, true, nil
	return r.feed(ctx, dest, func(f *file) Sink { return batchSink{add: func(b *batch.Batch) error { return visit(f.name, b) }} })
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
			isLacking := len(absent) > 0 && absent[0].Start == 0 && int(absent[0].End) >= taken
			present[column] = present[column] || taken > 0 && !isLacking
		}
		if head.Rows += taken; head.Rows == rows {
			return errEnough
		}
		return nil
	}}
	dest.Loose, dest.OnlyBatches, r.options.Progress = layout, true, nil
	if err := r.feed(ctx, dest, func(*file) Sink { return sink }); err != nil && !errors.Is(err, errEnough) {
		return nil, nil, err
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
