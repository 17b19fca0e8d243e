// Package input reads what users load into a table: files, folders, streams, query results and Go values. A
// Reader infers their schema and feeds their rows, converted to the table's types, to a Sink.
//
// Rows keep the order of the inputs, and a folder's files are read in name order. An error names the input that
// caused it. No data file is skipped silently, and ambiguous text is refused rather than guessed at.
//
// This package holds the table of formats (format.go) and reads Parquet. The packages below it read text:
//
//   - textio parses CSV, JSON and xlsx into batches, infers their types, and writes rows as text.
//   - delimited splits CSV, sniffs its dialect and header, and finds footers such as total rows.
//   - spelling parses single values under locale conventions: decimal marks, date orders and words for null.
//   - xlsx turns a worksheet into delimited text.
//   - unpack decompresses a file and decodes it to UTF-8.
//
// Three callers read text and must agree: a write, the mount's Validator, and purge. They share the same parsers.
package input

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Input is one input of a write, as the user gave it: a path, a stream, a query or Go values.
type Input struct {
	Path   string    // a file or folder; for the other kinds of input, only a name for messages
	Reader io.Reader // a stream
	Format string    // empty to detect the format from the file
	Dir    string    // if set, the folder that Path is relative to
	Query  *Query
	Values *govalue.Rows
}

// Query computes rows in the table's own columns. It may be run more than once.
type Query struct {
	Run func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error
	// ReadsTable means that the query reads the table being written, so no other write may commit in between.
	ReadsTable bool
}

func (in Input) location() string {
	if in.Dir == "" {
		return in.Path
	}
	return filepath.Join(in.Dir, in.Path)
}

// Sink receives the converted rows.
type Sink interface {
	// Add copies the rows of a batch.
	Add(*batch.Batch) error
	// AddGroup takes a whole row group of one partition. The sink calls encode later, on any goroutine. weight is
	// the memory that the group needs, in bytes.
	AddGroup(partition [][]byte, rows, weight int64, encode func() ([]*parquetio.Chunk, error)) error
}

// Options configures a Reader.
type Options struct {
	ScratchDir string
	Progress   func(done, total int64)    // in bytes; may be nil
	Notice     func(string)               // may be nil
	NonData    *[]delimited.NonDataRecord // if set, Feed stores here the footers and other non-data records of the only file
}

// Reader reads the files behind a list of inputs. It is not safe for concurrent use, and must be closed.
type Reader struct {
	options Options
	text    *textio.Options
	files   []*file
	starts  []int64 // for each file fed so far, the number of rows before it
	// expected holds the columns that help to find a header. Columns and Feed share them, so that both find the same header.
	expected   schema.Schema
	hasColumns bool

	mutex       sync.Mutex // guards the fields below, as text is parsed on many goroutines
	done, total int64
	noticed     map[string]bool
}

// Close frees the temporary copies of streams and Go values.
func (r *Reader) Close() {
	for _, f := range r.files {
		if f.spool != nil {
			_ = f.spool.Close() // a temporary file that is not read again
		} else if f.values != nil && f.values.spool != nil {
			f.values.spool.Close()
		}
	}
}

// Feed sends all rows to the sink.
func (r *Reader) Feed(ctx context.Context, dest Destination, to Sink) error {
	sink := &countingSink{Sink: to}
	if !r.hasColumns {
		r.expected = dest.ExpectedColumns()
	}
	if len(r.starts) > 0 { // a second pass over the inputs
		r.starts, r.total = nil, r.total+r.done
	}
	for _, f := range r.files {
		r.starts = append(r.starts, sink.rows)
		if err := r.feed(ctx, f, dest, sink); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) feed(ctx context.Context, f *file, dest Destination, sink Sink) error {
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

func (c *countingSink) AddGroup(partition [][]byte, rows, weight int64, encode func() ([]*parquetio.Chunk, error)) error {
	c.rows += rows
	return c.Sink.AddGroup(partition, rows, weight, encode)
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
