package keyed

import (
	"context"
	"fmt"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Writer is the source.Sink of a write to a keyed table. It is for one goroutine, and ends with Close.
type Writer struct {
	options Options
	loose   *batch.Layout // nil if all rows are complete
	blanks  [][]byte
	ops     map[string]op
	staged  *stage.Writer
	events  *spill.Sorter

	extractor *extractor
	spares    sync.Pool // of extractors for row groups
	complete  *batch.Batch
	rows      int64
	sawOp     bool

	files  []manifest.File
	schema schema.Schema
}

// NewWriter starts a write.
func NewWriter(ctx context.Context, options Options) (_ *Writer, err error) {
	in := &Writer{options: options, events: options.newSorter(), complete: options.Stage.Table.NewBatch()}
	if in.ops, err = options.vocabulary(); err != nil {
		return nil, err
	}
	batches := options.Stage.Table
	if options.Mode >= Upsert {
		if in.loose, err = options.looseLayout(); err != nil {
			return nil, err
		}
		batches = in.loose
	}
	if options.Mode == SoftDelete {
		if in.blanks, err = options.blankCells(); err != nil {
			return nil, err
		}
	}
	in.extractor, in.staged = in.newExtractor(batches), stage.NewWriter(ctx, options.Stage)
	return in, nil
}

// Adjust tells a source what the intake takes.
func (in *Writer) Adjust(target *input.Destination) {
	if target.Loose = in.loose; in.loose != nil {
		target.OnlyBatches = in.options.Mode != Upsert || in.options.OpColumn != ""
		target.Picked.Column, target.Picked.Path = len(target.Layout.Columns)+opColumn, OpPath(in.options.OpColumn)
		for _, column := range []int{timeColumn, opColumn, opObjectColumn} { // any type will do, as text
			target.Declared[len(target.Layout.Columns)+column] = true
		}
	}
}

// Add implements source.Sink.
func (in *Writer) Add(b *batch.Batch) error {
	x := in.extractor
	if err := x.classify(b, in.rows); err != nil {
		return err
	}
	in.rows += int64(b.Rows)
	if len(x.puts) > 0 {
		if err := in.staged.Add(in.completeRows(b)); err != nil {
			return err
		}
		x.digests = digestRows(x.digests, x.layout, x.columns, b)
	}
	return x.emit(x.digests, func(put int) stage.RowRef { return in.staged.Refs()[put] })
}

// completeRows returns the rows to stage, in the table's layout.
func (in *Writer) completeRows(b *batch.Batch) *batch.Batch {
	if in.loose == nil {
		return b
	}
	x := in.extractor
	in.complete.Reset()
	x.picker.Pick(in.complete, x.puts)
	for _, column := range x.required {
		for leaf := x.columns[column].First; leaf < x.columns[column].End; leaf++ {
			for i := range in.complete.Columns[leaf].Def {
				in.complete.Columns[leaf].Def[i]--
			}
		}
	}
	return in.complete
}

// AddGroup implements source.Sink. The group's events come from its encoded chunks, on the goroutine that made them.
func (in *Writer) AddGroup(partition [][]byte, rows, weight int64, encode func() ([]*parquetio.Chunk, error)) error {
	next, err := in.staged.NextRef(partition)
	if err != nil {
		return err
	}
	ordinal, table := in.rows, in.options.Stage.Table
	in.rows += rows
	return in.staged.AddGroup(partition, rows, weight+2*int64(in.options.Sort.RunBytes), func() ([]*parquetio.Chunk, error) {
		chunks, err := encode()
		if err != nil {
			return nil, err
		}
		group, err := parquetio.RowGroupOf(table, rows, chunks)
		if err != nil {
			return nil, err
		}
		x, isSpare := in.spares.Get().(*extractor)
		if !isSpare {
			x = in.newExtractor(table)
		}
		if err := x.addGroup(group, ordinal, next); err != nil {
			return nil, err
		}
		in.spares.Put(x)
		return chunks, nil
	})
}

// Finish ends the input. It returns what stage.Writer.Finish does; Apply decides which of those rows count.
func (in *Writer) Finish() (_ []manifest.File, _ schema.Schema, err error) {
	if in.files, in.schema, err = in.staged.Finish(); err == nil {
		err = in.events.AddBuffer(&in.extractor.records)
	}
	in.extractor = nil
	if err == nil && in.options.OpColumn != "" && in.rows > 0 && !in.sawOp {
		err = fmt.Errorf("the input has no column %q; give --op-column the one that tells which rows are deletes", in.options.OpColumn)
	}
	return in.files, in.schema, err
}

// EachKey visits the key of every row of a finished input, in order. The bytes are valid during the call.
func (in *Writer) EachKey(visit func(key []byte)) error {
	return in.events.Each(func(ranked, _ []byte) error {
		visit(withoutRank(ranked))
		return nil
	})
}

// Abandon is stage.Writer.Abandon.
func (in *Writer) Abandon(cause error) error { return in.staged.Abandon(cause) }

// Close frees what the intake holds, and stops its work if it is unfinished.
func (in *Writer) Close() {
	_ = in.Abandon(nil) // whoever needs the error has had it
	in.events.Close()
}
