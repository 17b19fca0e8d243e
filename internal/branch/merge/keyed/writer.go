package keyed

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/edit"
	keyedwrite "lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
)

// rowWriter writes new files and their index entries, for rows that have distinct keys and are all known to be changes.
type rowWriter struct {
	staged  *stage.Writer
	index   *keyedwrite.IndexBuilder
	updates roaring64.Bitmap // the numbers of the rows that replace a stored row

	single     batch.Assembler // gathers the rows of addRow
	areUpdates []bool          // of those rows
}

// writer returns the merge's rowWriter, which it starts at the first call.
func (m *merger) writer() *rowWriter {
	if m.result.written == nil {
		const batchRows, batchBytes = 8192, 2 << 20
		w, layout := &rowWriter{staged: stage.NewWriter(m.ctx, m.options.Stage), index: keyedwrite.NewIndexBuilder(m.options)}, m.options.Stage.Table
		w.single = batch.Assembler{Batch: layout.NewBatch(), Columns: layout.Columns, MaxRows: batchRows, MaxBytes: batchBytes}
		w.single.Emit = func(b *batch.Batch) error { return w.add(b, func(row int) bool { return w.areUpdates[row] }) }
		m.result.written = w
	}
	return m.result.written
}

// A staged row's number has its partition above these bits.
const rowBits = 40

func numberOf(ref stage.RowRef) int64 { return int64(ref.Partition)<<rowBits | ref.Row }

func (w *rowWriter) locate(number int64) (file int, position uint32) {
	return w.staged.Locate(stage.RowRef{Partition: int(number >> rowBits), Row: number & (1<<rowBits - 1)})
}

// add writes some rows. It calls isUpdate for each of them, in order.
func (w *rowWriter) add(b *batch.Batch, isUpdate func(row int) bool) error {
	if err := w.staged.Add(b); err != nil {
		return w.staged.Abandon(err)
	}
	refs := w.staged.Refs()
	for row, ref := range refs {
		if isUpdate(row) {
			w.updates.Add(uint64(numberOf(ref)))
		}
	}
	return w.index.Add(b, func(row int) int64 { return numberOf(refs[row]) })
}

// addRow writes a row that has the form of batch.RowFormat.
func (w *rowWriter) addRow(row []byte, isUpdate bool) error {
	w.areUpdates = append(w.areUpdates[:w.single.Batch.Rows], isUpdate)
	return w.single.Add(row)
}

// finish adds the files to a revision, and returns their index run.
func (w *rowWriter) finish(ctx context.Context, revision *edit.Revision) ([]manifest.IndexRun, error) {
	if err := w.single.Flush(); err != nil {
		return nil, err
	}
	files, _, err := w.staged.Finish()
	if err != nil {
		return nil, err
	}
	added := revision.Add(files)
	for each := w.updates.Iterator(); each.HasNext(); {
		file, position := w.locate(int64(each.Next()))
		added[file].Updates.Add(position)
	}
	return w.index.Write(ctx, func(number int64) (int64, uint32) {
		file, position := w.locate(number)
		return added[file].Seq, position
	})
}

func (w *rowWriter) close() {
	_ = w.staged.Abandon(nil) // add or finish has returned the error already
	w.index.Close()
}
