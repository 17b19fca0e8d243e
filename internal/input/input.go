// Package source reads the inputs of a write: files, folders and streams, in any
// format. It finds their schema and feeds their rows, fitted to a table, to a Sink.
//
// Rows keep the order of the inputs, and a folder's files go in name order. An
// error names the input that caused it. No data file is passed over in silence.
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

// Input is an input as the user gave it.
type Input struct {
	Path   string        // with a Reader, only its name
	Reader io.Reader     // nil to read Path
	Format string        // empty to tell from the file
	Dir    string        // if set, the folder that Path is relative to
	Query  *Query        // if set, Path is only its name
	Values *govalue.Rows // if set, Path is only its name
}

// Query is rows that are computed, in the table's own columns. It may be run more than once.
type Query struct {
	Run func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error
	// ReadsTable means that the rows depend on those of the table, so that no other write may come between.
	ReadsTable bool
}

// location is where the path is on disk.
func (in Input) location() string {
	if in.Dir == "" {
		return in.Path
	}
	return filepath.Join(in.Dir, in.Path)
}

// Sink takes the rows of a table.
type Sink interface {
	// Add copies in a batch.
	Add(*batch.Batch) error
	// AddGroup takes a row group of one partition, which encode produces later, on any goroutine.
	AddGroup(partition [][]byte, rows, weight int64, encode func() ([]*parquetio.Chunk, error)) error
}

// Options holds what a Set needs from its caller.
type Options struct {
	ScratchDir string
	Progress   func(done, total int64)    // in bytes; may be nil
	Notice     func(string)               // may be nil
	NonData    *[]delimited.NonDataRecord // if set, Feed fills it in for the set's only file
}

// Reader is the files behind a list of inputs. It is for one goroutine.
type Reader struct {
	options Options
	text    *textio.Options
	files   []*file
	starts  []int64 // by file that has been fed, how many rows came before it
	// expected holds the columns by which a header is found. They stay the same from Columns to Feed, so that it does too.
	expected   schema.Schema
	hasColumns bool

	mutex       sync.Mutex // text is read on many goroutines
	done, total int64
	noticed     map[string]bool
}

// Close frees the copies of streams.
func (r *Reader) Close() {
	for _, f := range r.files {
		if f.spool != nil {
			_ = f.spool.Close() // it has no name, and is not needed again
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
	if len(r.starts) > 0 { // they have been fed before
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

// ErrorAt names the file and row of a fault, given the number of rows that were fed before it. column may be empty.
func (r *Reader) ErrorAt(rowsBefore int64, column string, err error) error {
	next, _ := slices.BinarySearch(r.starts, rowsBefore+1)
	row := rowsBefore - r.starts[next-1] + 1
	if column == "" {
		return r.files[next-1].wrapError(fmt.Errorf("row %d: %w", row, err))
	}
	return r.files[next-1].wrapError(&convert.RowError{Row: row, Column: column, Err: err})
}

// addToTotal adds to the bytes that progress is measured against.
func (r *Reader) addToTotal(bytes int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.total += bytes
}

func (r *Reader) advance(bytes int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.done += bytes; r.options.Progress != nil {
		r.options.Progress(min(r.done, r.total), r.total)
	}
}

func (r *Reader) notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.noticeOnce(text, text)
}

// noticeAbout gives a notice that reads on from a file's name.
func (r *Reader) noticeAbout(f *file, text string) { r.noticeOnce(text, f.printedName()+" "+text) }

// noticeOnce gives only the first notice on a topic, since the files of a folder tend to be alike.
func (r *Reader) noticeOnce(topic, text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.options.Notice != nil && !r.noticed[topic] {
		r.noticed[topic] = true
		r.options.Notice(text)
	}
}
