// Package compact chooses data files to merge, and moves their rows into fewer files. It serves both the compact command
// and the auto-compaction inside a commit.
//
// A row keeps its values, its lineage and its row tracking. Unless the rows are sorted, they also keep their order. Every input file is
// verified as it is read. Moving rows needs no lock: the job keeps a row map from old positions to new, and Finish follows
// that under the write lock, to delete the rows that other writers have deleted meanwhile. Memory does not grow with the
// rows, except for a few bytes for each row of one file.
package compact

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
)

// Job is one compaction. It is for one goroutine, and ends with Close.
type Job struct {
	// SortBy has the positions of top-level scalar columns, if the rows of each Merge are to be sorted.
	SortBy []int

	projection *view.Projection
	options    keyed.Options
	bitmaps    *view.BitmapWriter
	reach      func(seq int64)  // tells the prefetcher which file is read next
	advance    func(rows int64) // counts the rows that have just been written

	inputs  []inputFile
	merged  []manifest.File
	rows    int64 // in merged
	rowMap  rowMap
	kinds   base.Numbering[view.TrackedKind]
	entries *keyed.IndexBuilder // nil without a key
}

// inputFile is a file as the job found it.
type inputFile struct {
	manifest.File
	removed   *roaring.Bitmap // the positions that were deleted or dropped already
	rewritten *manifest.File  // set by rewrite, in which rows keep their positions
}

// New starts a compaction. The projection must be able to read the pending objects of the options.
func New(projection *view.Projection, options keyed.Options) *Job {
	j := &Job{advance: func(int64) {}, projection: projection, options: options, bitmaps: view.NewBitmapWriter(options.Stage.Pending)}
	if j.rowMap.chunks = j.options.NewSorter(); len(options.Key) > 0 {
		j.entries = keyed.NewIndexBuilder(options)
	}
	return j
}

// Close frees what the job holds.
func (j *Job) Close() {
	if j.rowMap.chunks.Close(); j.entries != nil {
		j.entries.Close()
	}
}

func (j *Job) addInput(ctx context.Context, f manifest.File) (*inputFile, error) {
	j.reach(f.Seq)
	removed, err := view.DeletedPositions(ctx, &f, j.options.Stage.Pending)
	j.inputs = append(j.inputs, inputFile{File: f, removed: removed})
	return &j.inputs[len(j.inputs)-1], err
}

// rewrite writes a file again in the projection's schema, without its deleted rows. It works page by page. Rows keep their
// positions, so their index entries stay valid.
func (j *Job) rewrite(ctx context.Context, f manifest.File) error {
	s, err := j.addInput(ctx, f)
	if err != nil {
		return err
	}
	s.rewritten = &f
	defer j.advance(f.Rows)
	return j.bitmaps.Rewrite(ctx, j.projection, s.rewritten, s.removed)
}

// Merge moves the rows of each group of files, which are of one partition, into new files.
func (j *Job) Merge(ctx context.Context, groups ...[]manifest.File) (err error) {
	defer j.prefetch(ctx, slices.Concat(groups...), view.AllColumns|view.WithTracking)()
	for i := 0; i < len(groups) && err == nil; i++ {
		err = j.merge(ctx, groups[i])
	}
	return err
}

func (j *Job) merge(ctx context.Context, files []manifest.File) error {
	staged, move := stage.NewWriter(ctx, j.options.Stage), j.moveInOrder
	if len(j.SortBy) > 0 {
		move = j.moveSorted
	}
	err := move(ctx, files, func(b *batch.Batch) (err error) {
		if j.entries != nil {
			err = j.entries.Add(b, func(row int) int64 { return j.rows + int64(row) })
		}
		if j.rows += int64(b.Rows); err != nil {
			return err
		}
		j.advance(int64(b.Rows))
		return staged.Add(b)
	})
	if err != nil {
		return staged.Abandon(err)
	}
	merged, _, err := staged.Finish()
	j.merged = append(j.merged, merged...)
	return err
}

// scan visits the rows of some files. from returns a row's old position, lineage and tracking, and must be given ascending rows.
func (j *Job) scan(ctx context.Context, files []manifest.File, visit func(b *batch.Batch, from func(row int) rowRange) error) error {
	for _, f := range files {
		if _, err := j.addInput(ctx, f); err != nil {
			return err
		}
		table, err := view.ReadLineage(ctx, &f, j.options.Stage.Pending)
		if err != nil {
			return err
		}
		tracking, err := view.ReadTracking(ctx, &f, j.options.Stage.Pending)
		if err != nil {
			return err
		}
		lineage, tracked := table.Reader(), tracking.Reader()
		err = j.projection.RelationOfFiles([]manifest.File{f}).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
			return visit(b, func(row int) rowRange {
				position := ids[row].Position()
				from := tracked.From(position)
				return rowRange{
					input: int64(len(j.inputs) - 1), position: int64(position), rows: 1, RowCommit: lineage.At(position),
					kind: int64(j.kinds.Of(from.TrackedKind)), number: int64(from.Number),
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) moveInOrder(ctx context.Context, files []manifest.File, write func(*batch.Batch) error) error {
	return j.scan(ctx, files, func(b *batch.Batch, from func(int) rowRange) error {
		for row := range b.Rows {
			if err := j.rowMap.add(from(row)); err != nil {
				return err
			}
		}
		return write(b)
	})
}

func (j *Job) moveSorted(ctx context.Context, files []manifest.File, write func(*batch.Batch) error) error {
	const batchRows, batchBytes = 8192, 2 << 20
	sorter, table := j.options.NewSorter(), j.projection.Layout
	defer sorter.Close()
	keys := keyed.NewKeyEncoder(table.Node, j.SortBy, nil)
	transposer := batch.Transposer{RowFormat: batch.NewRowFormat(table.NewBatch(), table.Columns)}
	var key, record []byte
	var number uint64 // keeps equal rows in their order
	err := j.scan(ctx, files, func(b *batch.Batch, from func(int) rowRange) (err error) {
		keys.Index(b)
		rows := transposer.Rows(b)
		for row := 0; row < b.Rows && err == nil; row, number = row+1, number+1 {
			key = binary.BigEndian.AppendUint64(append(key[:0], keys.Key(row)...), number)
			record = append(from(row).appendTo(record[:0]), rows[row]...)
			err = sorter.Add(key, record)
		}
		return err
	})
	if err != nil {
		return err
	}
	out := batch.Assembler{Batch: table.NewBatch(), Columns: table.Columns, MaxRows: batchRows, MaxBytes: batchBytes, Emit: write}
	err = sorter.Each(func(_, record []byte) error {
		from, cells := cutRowRange(record)
		return cmp.Or(j.rowMap.add(from), out.Add(cells))
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
