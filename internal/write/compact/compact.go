// Package compact moves the rows of some files into fewer, and chooses which.
//
// A row keeps its values and the version that wrote it, and unless it is sorted, its order
// among the others that move. All that is read is verified first. The work needs no lock: Settle
// then carries over what has been deleted meanwhile. Memory does not follow the rows, except
// for a few bytes for each row of one file.
package compact

import (
	"context"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
)

// Job is one compaction. It is for one goroutine, and ends with Close.
type Job struct {
	// SortBy has the positions of top-level scalar columns, if the rows of each Merge are to be sorted.
	SortBy []int
	// Progress, if set, is told of rows that have been written.
	Progress func(rows int64)

	shape   *view.Projection
	options keyed.Options
	bitmaps *view.BitmapWriter

	sources []inputFile
	merged  []manifest.File
	rows    int64 // in merged
	rowMap  rowMap
	entries *keyed.IndexBuilder // nil without a key
}

// inputFile is a file as the job found it.
type inputFile struct {
	manifest.File
	gone      *roaring.Bitmap
	rewritten *manifest.File // set if its rows keep their positions
}

// New takes a shape that reads from the draft of the options.
func New(shape *view.Projection, options keyed.Options) *Job {
	j := &Job{shape: shape, options: options, bitmaps: view.NewBitmapWriter(options.Stage.Pending)}
	if j.rowMap.chunks = j.newSorter(); len(options.Key) > 0 {
		j.entries = keyed.NewIndexBuilder(options)
	}
	return j
}

func (j *Job) newSorter() *spill.Sorter {
	return &spill.Sorter{Dir: j.options.Stage.ScratchDir, Sizes: j.options.Sort}
}

// Close frees what the job holds.
func (j *Job) Close() {
	if j.rowMap.chunks.Close(); j.entries != nil {
		j.entries.Close()
	}
}

func (j *Job) addSource(ctx context.Context, f manifest.File) (*inputFile, error) {
	gone, err := view.DeletedPositions(ctx, &f, j.options.Stage.Pending)
	j.sources = append(j.sources, inputFile{File: f, gone: gone})
	return &j.sources[len(j.sources)-1], err
}

func (j *Job) advance(rows int64) {
	if j.Progress != nil {
		j.Progress(rows)
	}
}

// Rewrite writes a file again as the shape shows it. That works on pages, and leaves the index alone.
func (j *Job) Rewrite(ctx context.Context, f manifest.File) error {
	s, err := j.addSource(ctx, f)
	if err != nil {
		return err
	}
	s.rewritten = &f
	defer j.advance(f.Rows)
	return j.bitmaps.Rewrite(ctx, j.shape, s.rewritten, s.gone)
}

// Merge moves the rows of some files of one partition into new ones.
func (j *Job) Merge(ctx context.Context, files []manifest.File) error {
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

// scan visits the rows of some files, and tells where each is from.
func (j *Job) scan(ctx context.Context, files []manifest.File, visit func(b *batch.Batch, from func(row int) rowRange) error) error {
	for _, f := range files {
		if _, err := j.addSource(ctx, f); err != nil {
			return err
		}
		table, err := view.ReadLineage(ctx, &f, j.options.Stage.Pending)
		if err != nil {
			return err
		}
		origins := table.Reader()
		err = j.shape.RelationOfFiles([]manifest.File{f}).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, places []view.RowID) error {
			return visit(b, func(row int) rowRange {
				position := places[row].Position()
				return rowRange{source: int64(len(j.sources) - 1), position: int64(position), rows: 1, RowCommit: origins.At(position)}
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
	sorter, table := j.newSorter(), j.shape.Layout
	defer sorter.Close()
	keys := keyed.NewKeyEncoder(table.Node, j.SortBy, nil)
	var picker batch.Picker
	var key, record []byte
	var number uint64 // keeps equal rows in their order
	err := j.scan(ctx, files, func(b *batch.Batch, from func(int) rowRange) (err error) {
		keys.Index(b)
		picker.Index(b)
		for row := 0; row < b.Rows && err == nil; row, number = row+1, number+1 {
			key = binary.BigEndian.AppendUint64(append(key[:0], keys.Key(row)...), number)
			record = picker.AppendRow(from(row).appendTo(record[:0]), table.Columns, row)
			err = sorter.Add(key, record)
		}
		return err
	})
	if err != nil {
		return err
	}
	out, size := table.NewBatch(), 0
	err = sorter.Each(func(_, record []byte) error {
		from, cells := cutRowRange(record)
		out.AddRow(cells, table.Columns)
		size += len(cells)
		if err := j.rowMap.add(from); err != nil || out.Rows < batchRows && size < batchBytes {
			return err
		}
		defer out.Reset()
		size = 0
		return write(out)
	})
	if err != nil || out.Rows == 0 {
		return err
	}
	return write(out)
}
