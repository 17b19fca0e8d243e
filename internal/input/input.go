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
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Input is an input as the user gave it.
type Input struct {
	Path   string    // with a Reader, only its name
	Reader io.Reader // nil to read Path
	Format string    // empty to tell from the file
	Dir    string    // if set, the folder that Path is relative to
	Query  *Query    // if set, Path is only its name
}

// Query is rows that are computed, in the table's own columns. It may be run more than once.
type Query struct {
	Run func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error
	// ReadsTable means that the rows depend on those of the table, so that no other write may come between.
	ReadsTable bool
}

// location is where the path is on disk.
func (s Input) location() string {
	if s.Dir == "" {
		return s.Path
	}
	return filepath.Join(s.Dir, s.Path)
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
	// likely holds the columns by which a header is found. They stay the same from Columns to Feed, so that it does too.
	likely     schema.Schema
	hasColumns bool

	telling     sync.Mutex // text is read on many goroutines
	done, total int64
	noticed     map[string]bool
}

// Close frees the copies of streams.
func (s *Reader) Close() {
	for _, f := range s.files {
		if f.spool != nil {
			_ = f.spool.Close() // it has no name, and is not needed again
		}
	}
}

// Feed sends all rows to the sink.
func (s *Reader) Feed(ctx context.Context, target Destination, to Sink) error {
	sink := &countingSink{Sink: to}
	if !s.hasColumns {
		s.likely = target.ExpectedColumns()
	}
	if len(s.starts) > 0 { // they have been fed before
		s.starts, s.total = nil, s.total+s.done
	}
	for _, f := range s.files {
		s.starts = append(s.starts, sink.rows)
		if err := s.feed(ctx, f, target, sink); err != nil {
			return err
		}
	}
	return nil
}

func (s *Reader) feed(ctx context.Context, f *file, target Destination, sink Sink) error {
	if f.query != nil {
		return f.query.Run(ctx, target.batchLayout(), func(b *batch.Batch) error {
			if err := target.refuseFirstValues(b); err != nil {
				return err
			}
			return sink.Add(b)
		})
	}
	return f.with(ctx, func(r *io.SectionReader) error {
		defaults, err := s.defaults(f, &target)
		if err != nil {
			return target.explain(err)
		}
		return target.explain(f.format.feed(s, ctx, f, r, target, defaults, sink))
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
func (s *Reader) ErrorAt(rowsBefore int64, column string, err error) error {
	next, _ := slices.BinarySearch(s.starts, rowsBefore+1)
	row := rowsBefore - s.starts[next-1] + 1
	if column == "" {
		return s.files[next-1].blame(fmt.Errorf("row %d: %w", row, err))
	}
	return s.files[next-1].blame(&convert.RowError{Row: row, Column: column, Err: err})
}

// expect adds to the bytes that progress is measured against.
func (s *Reader) expect(bytes int64) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.total += bytes
}

func (s *Reader) advance(bytes int64) {
	s.telling.Lock()
	defer s.telling.Unlock()
	if s.done += bytes; s.options.Progress != nil {
		s.options.Progress(min(s.done, s.total), s.total)
	}
}

func (s *Reader) notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	s.noticeOnce(text, text)
}

// noticeAbout gives a notice that reads on from a file's name.
func (s *Reader) noticeAbout(f *file, text string) { s.noticeOnce(text, f.printedName()+" "+text) }

// noticeOnce gives only the first notice on a topic, since the files of a folder tend to be alike.
func (s *Reader) noticeOnce(topic, text string) {
	s.telling.Lock()
	defer s.telling.Unlock()
	if s.options.Notice != nil && !s.noticed[topic] {
		s.noticed[topic] = true
		s.options.Notice(text)
	}
}
