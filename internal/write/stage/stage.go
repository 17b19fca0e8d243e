// Package stage encodes the rows of one write into pending data files, which no version names yet.
//
// Each file holds one partition, and a partition's rows keep their order. Memory is bounded whatever the input. Row groups
// are encoded on all cores within a byte budget, and the rows that wait for their partition's next row group spill to disk.
package stage

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// maxPartitions is the most partitions that one write may touch.
const maxPartitions = 100_000

// Options says what a Writer writes, and where.
type Options struct {
	Pending     *storage.Pending
	ScratchDir  string
	Table       *batch.Layout
	PartitionBy []int // the leaves of the partition columns, which are top-level scalars
	Sizes       lake.FileSizes
}

// Writer stages one write. It is for one goroutine, and ends with Finish or Abandon.
type Writer struct {
	options  Options
	pipeline *pipeline
	files    *fileSet

	partitions []*partition
	byKey      map[string]*partition
	waiting    int // bytes in all the partitions' buffers
	spill      spill.File
	spare      chan *batch.Batch // empty batches to use again

	picker  batch.Picker
	key     []byte
	touched []*partition
	refs    []RowRef
}

// partition is the state of one partition. The rows that wait for its next row group are the spilled ones, then those in buffer.
type partition struct {
	number int
	values []*string
	added  int64 // rows so far

	// Only the pipeline's writer uses these three.
	file    *file
	starts  []fileStart
	written int64

	spilled     []spill.Extent
	buffer      *batch.Batch
	rows, bytes int     // that wait, spilled or buffered
	held        int     // bytes of memory that buffer takes
	picked      []int32 // rows of the batch being added
}

// NewWriter starts a write.
func NewWriter(ctx context.Context, options Options) *Writer {
	files := &fileSet{ctx: ctx, options: options, schema: schema.Schema{Fields: slices.Clone(options.Table.Schema.Fields)}}
	return &Writer{
		options: options, files: files, pipeline: startPipeline(ctx, files),
		byKey: map[string]*partition{}, spill: spill.File{Dir: options.ScratchDir}, spare: make(chan *batch.Batch, 2),
	}
}

// partitionOf returns the partition that has the given value in each partition column, and adds it if it is new.
func (w *Writer) partitionOf(valueOf func(i int) (value []byte, notNull bool)) (*partition, error) {
	w.key = w.key[:0]
	for i := range w.options.PartitionBy {
		if value, notNull := valueOf(i); notNull {
			w.key = append(binary.AppendUvarint(w.key, uint64(len(value))+1), value...)
		} else {
			w.key = append(w.key, 0)
		}
	}
	if p := w.byKey[string(w.key)]; p != nil {
		return p, nil
	}
	const maxKeyBytes = 1024
	if len(w.key) > maxKeyBytes {
		return nil, fmt.Errorf("a row's partition values take %d bytes and the limit is %d; partition by a shorter column", len(w.key), maxKeyBytes)
	}
	if len(w.partitions) == maxPartitions {
		return nil, fmt.Errorf("the input has more than %d partitions, which is the limit for one write; partition by a coarser column, or write it in parts", maxPartitions)
	}
	p := &partition{number: len(w.partitions)}
	for i, leaf := range w.options.PartitionBy {
		var text *string
		if value, notNull := valueOf(i); notNull {
			text = new(string(scalar.Format(nil, &w.options.Table.Leaves[leaf].Field.Type, value)))
		}
		p.values = append(p.values, text)
	}
	w.byKey[string(w.key)], w.partitions = p, append(w.partitions, p)
	return p, nil
}

func (w *Writer) partitionWith(values [][]byte) (*partition, error) {
	return w.partitionOf(func(i int) ([]byte, bool) { return values[i], values[i] != nil })
}

// Add copies in a batch of the table's rows.
func (w *Writer) Add(b *batch.Batch) error {
	w.files.noteNulls(func(leaf int) bool { return b.Columns[leaf].Values() < b.Rows })
	if err := w.distribute(b); err != nil {
		return err
	}
	for _, p := range w.touched {
		if p.rows >= w.options.Sizes.GroupRows || p.bytes >= w.options.Sizes.GroupBytes {
			if err := w.flush(p); err != nil {
				return err
			}
		}
	}
	if w.waiting > w.options.Sizes.WaitingBytes {
		return w.spillAll()
	}
	return nil
}

// distribute appends each row to its partition's buffer, and lists the partitions that got rows in w.touched.
func (w *Writer) distribute(b *batch.Batch) error {
	w.touched, w.refs = w.touched[:0], w.refs[:0]
	if len(w.options.PartitionBy) == 0 {
		p, err := w.partitionOf(nil)
		if err == nil {
			w.touched = append(w.touched, p)
			w.bufferOf(p).Append(b)
			for range b.Rows {
				w.refs = append(w.refs, p.reserve(1))
			}
			w.account(p, b.Rows, b.Bytes())
		}
		return err
	}
	w.picker.Index(b)
	for row := range b.Rows {
		p, err := w.partitionOf(func(i int) ([]byte, bool) { return w.picker.Scalar(w.options.PartitionBy[i], row) })
		if err != nil {
			return err
		}
		if len(p.picked) == 0 {
			w.touched = append(w.touched, p)
		}
		p.picked, w.refs = append(p.picked, int32(row)), append(w.refs, p.reserve(1))
	}
	for _, p := range w.touched {
		w.account(p, len(p.picked), w.picker.Pick(w.bufferOf(p), p.picked))
		p.picked = nil
	}
	return nil
}

// flush encodes a partition's waiting rows as a row group.
func (w *Writer) flush(p *partition) error {
	if p.rows == 0 {
		return nil
	}
	rows, err := w.gather(p)
	if err != nil {
		return err
	}
	weight := int64(2 * p.bytes)
	w.releaseBuffer(p)
	p.spilled, p.rows, p.bytes = nil, 0, 0
	return w.pipeline.submit(p, int64(rows.Rows), parquetio.Part{Weight: weight, Encode: func(func(int) parquetio.Watcher) ([]*parquetio.Chunk, error) {
		defer w.recycle(rows)
		return parquetio.EncodeBatch(w.options.Table, rows)
	}})
}

// AddGroup adds a whole row group of the partition with the given values, where nil is null. The parts are encoded on other
// goroutines. It waits for them if there are several.
func (w *Writer) AddGroup(values [][]byte, rows int64, parts []parquetio.Part) error {
	p, err := w.partitionWith(values)
	if err == nil {
		err = w.flush(p)
	}
	if err != nil {
		return err
	}
	if p.reserve(rows); len(parts) == 1 {
		return w.pipeline.submit(p, rows, parts[0])
	}
	// A column keeps one codec in a file, and the codecs of the later parts are not known when the first is written.
	err = w.pipeline.endFile(p)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = w.pipeline.submit(p, rows, parts[i])
	}
	w.pipeline.awaitEncoders()
	return err
}

// Finish returns the files, in order, without a Seq or Time. It also
// returns the schema, in which integer columns that received a null are masked.
func (w *Writer) Finish() ([]manifest.File, schema.Schema, error) {
	var err error
	for i := 0; i < len(w.partitions) && err == nil; i++ {
		if err = w.flush(w.partitions[i]); err == nil {
			err = w.pipeline.endFile(w.partitions[i])
		}
	}
	if err := w.Abandon(err); err != nil {
		return nil, schema.Schema{}, err
	}
	files := make([]manifest.File, len(w.files.files))
	for i, f := range w.files.files {
		files[i] = f.File
	}
	return files, w.files.schema, nil
}

// Abandon stops all work. It returns the pipeline's error if there is one, since that is of earlier rows, and otherwise cause.
func (w *Writer) Abandon(cause error) error {
	w.spill.Close()
	if err := w.pipeline.drain(); err != nil {
		return err
	}
	return cause
}

// RowRef identifies a staged row before its file is known. Locate resolves it.
type RowRef struct {
	Partition int
	Row       int64 // the row's number within the partition
}

// fileStart is the number, within its partition, of a file's first row.
type fileStart struct {
	file int
	row  int64
}

// reserve numbers some new rows, and returns the reference of the first.
func (p *partition) reserve(rows int64) RowRef {
	p.added += rows
	return RowRef{p.number, p.added - rows}
}

// Refs returns a reference for each row of the last Add. The slice is valid until the next Add.
func (w *Writer) Refs() []RowRef { return w.refs }

// NextRef returns the reference that the first row of an AddGroup to a partition would get.
func (w *Writer) NextRef(values [][]byte) (RowRef, error) {
	p, err := w.partitionWith(values)
	if err != nil {
		return RowRef{}, err
	}
	return p.reserve(0), nil
}

// Locate returns the index of a row's file among the files from Finish, and the row's position in that file.
func (w *Writer) Locate(ref RowRef) (file int, row uint32) {
	starts := w.partitions[ref.Partition].starts
	start := starts[len(starts)-1]
	if start.row > ref.Row { // most partitions have one file
		start = starts[sort.Search(len(starts), func(i int) bool { return starts[i].row > ref.Row })-1]
	}
	return start.file, uint32(ref.Row - start.row)
}
