package keyed

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/schema"
)

// Writer takes the rows of a write to a table with a key. It is an input.Sink, is for one goroutine, and ends with Close.
type Writer struct {
	options       Options
	partialLayout *batch.Layout    // nil if all rows are complete
	format        *batch.RowFormat // of the table's rows, if there is a partialLayout
	blanks        [][]byte
	ops           map[string]op
	staged        *stage.Writer
	mutations     *spill.Sorter

	extractor *extractor
	spares    sync.Pool // of extractors for row groups
	complete  *batch.Batch
	rows      int64
	sawOp     bool
	replaces  bool

	files  []manifest.File
	schema schema.Schema
}

// NewWriter starts a write.
func NewWriter(ctx context.Context, options Options) (*Writer, error) {
	w, err := newWriter(options)
	if err == nil {
		w.mutations, w.complete, w.staged = options.NewSorter(), options.Stage.Table.NewBatch(), stage.NewWriter(ctx, options.Stage)
	}
	return w, err
}

// newWriter returns a writer that can classify rows, but not store them.
func newWriter(options Options) (w *Writer, err error) {
	w = &Writer{options: options}
	if w.ops, err = options.vocabulary(); err == nil && options.Mode >= Upsert {
		w.format = batch.NewRowFormat(options.Stage.Table.NewBatch(), options.Stage.Table.Columns)
		w.partialLayout, err = options.newPartialLayout()
	}
	if err == nil && options.Mode == SoftDelete {
		w.blanks, err = options.blankCells()
	}
	if err != nil {
		return nil, err
	}
	w.extractor = w.newExtractor(cmp.Or(w.partialLayout, options.Stage.Table))
	return w, nil
}

// Adjust tells the reader of the inputs which columns and partial rows the writer takes.
func (w *Writer) Adjust(dest *input.Destination) {
	if dest.Loose = w.partialLayout; w.partialLayout != nil {
		dest.OnlyBatches = w.options.Mode != Upsert || w.options.OpColumn != ""
		dest.Picked.Column, dest.Picked.Path = len(dest.Layout.Columns)+opColumn, OpPath(w.options.OpColumn)
		for _, column := range []int{timeColumn, opColumn, opObjectColumn} { // any type will do, as text
			dest.Declared[len(dest.Layout.Columns)+column] = true
		}
	}
}

// AllowReplacing lets an appended row take the place of the stored row with its key. A key that repeats in the input is still an error.
func (w *Writer) AllowReplacing() { w.replaces = true }

// Add implements input.Sink.
func (w *Writer) Add(b *batch.Batch) error {
	x := w.extractor
	if err := x.classify(b, w.rows); err != nil {
		return err
	}
	w.rows += int64(b.Rows)
	if len(x.puts) > 0 {
		if err := w.staged.Add(w.completeRows(b)); err != nil {
			return err
		}
		x.digests = digestRows(x.digests, x.layout, x.columns, b)
	}
	return x.emit(x.digests, func(put int) stage.RowRef { return w.staged.Refs()[put] })
}

// completeRows returns the rows to stage, in the table's layout.
func (w *Writer) completeRows(b *batch.Batch) *batch.Batch {
	if w.partialLayout == nil {
		return b
	}
	x := w.extractor
	w.complete.Reset()
	x.picker.Pick(w.complete, x.puts)
	for _, column := range x.required { // these have one definition level less in the table
		for leaf := x.columns[column].First; leaf < x.columns[column].End; leaf++ {
			for i := range w.complete.Columns[leaf].Def {
				w.complete.Columns[leaf].Def[i]--
			}
		}
	}
	return w.complete
}

// Finish ends the input, and returns the staged files and their schema. Apply decides which of the staged rows count.
func (w *Writer) Finish() (_ []manifest.File, _ schema.Schema, err error) {
	if w.files, w.schema, err = w.staged.Finish(); err == nil {
		err = w.mutations.AddBuffer(&w.extractor.records)
	}
	w.extractor = nil
	if err == nil && w.options.OpColumn != "" && w.rows > 0 && !w.sawOp {
		err = fmt.Errorf("the input has no column %q; give --op-column the one that tells which rows are deletes", w.options.OpColumn)
	}
	return w.files, w.schema, err
}

// EachKey visits the key of every row of a finished input, in order. The bytes are valid during the call.
func (w *Writer) EachKey(visit func(key []byte)) error {
	return w.mutations.Each(func(sortKey, _ []byte) error {
		visit(withoutSequence(sortKey))
		return nil
	})
}

// Abandon is stage.Writer.Abandon.
func (w *Writer) Abandon(cause error) error { return w.staged.Abandon(cause) }

// Close frees what the writer holds, and stops any unfinished work.
func (w *Writer) Close() {
	_ = w.Abandon(nil) // Finish or Abandon has returned the error already
	w.mutations.Close()
}
