package input

import (
	"cmp"
	"context"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// goValues is an input of Go values. They are spooled when the write first needs them, as their types may follow the table's.
type goValues struct {
	rows  *govalue.Rows
	spool *govalue.Spool
	err   error // an iterator that has failed must not run again, as it may then skip rows
}

func (r *Reader) spoolValues(ctx context.Context, v *goValues, known schema.Schema) (*govalue.Spool, error) {
	if v.spool == nil && v.err == nil {
		v.spool, v.err = v.rows.Spool(ctx, r.options.ScratchDir, known, parquetio.MaxRowBytes)
	}
	return v.spool, v.err
}

func (r *Reader) feedValues(ctx context.Context, f *file, dest Destination, sink Sink) error {
	table := dest.batchLayout()
	spool, err := r.spoolValues(ctx, f.values, table.Schema)
	if err != nil {
		return err
	}
	options := convert.Options{Declared: dest.Declared, AsksForTypes: dest.AsksForTypes, Needed: dest.Needed}
	if len(spool.Schema.Fields) > 0 || !spool.IsEmpty() {
		_, err = dest.planBatches(batch.NewLayout(spool.Schema), options)
	}
	options.Needed = nil // it is enough that some row has the column
	var rowsBefore int64
	feed := func(layout *batch.Layout, in *batch.Batch) error {
		plan, err := dest.planBatches(layout, options)
		if err != nil {
			return err
		}
		out, err := plan.Apply(in, rowsBefore)
		if err != nil {
			return err
		}
		everyRow := []batch.Span{{End: uint32(in.Rows)}}
		for _, column := range table.Columns {
			absent := everyRow
			if leaf := plan[column.First].Source; leaf >= 0 {
				absent = in.Absent[layout.Leaves[leaf].Column]
			}
			out.Absent = append(out.Absent, absent)
		}
		rowsBefore += int64(in.Rows)
		return cmp.Or(ctx.Err(), fromSink(sink.Add(out)))
	}
	if err == nil {
		err = spool.Each(feed)
	}
	return dest.explain(err)
}
