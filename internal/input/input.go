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
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Input is one input of a write, as the user gave it: a path, a stream, a query, Go values or an object.
type Input struct {
	Path   string    // a file or folder; for the other kinds of input, only a name for messages
	Reader io.Reader // a stream
	Format string    // empty to detect the format from the file
	Dir    string    // if set, the folder that Path is relative to
	Query  *Query
	Values *govalue.Rows
	Object *Object
}

// Query computes rows in the table's own columns. It may be run more than once.
type Query struct {
	Run func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error
	// ReadsTable means that the query reads the table being written, so no other write may commit in between.
	ReadsTable bool
	// IsOutdated, if set, is asked under the table's write lock about a run that did not have that lock. If so, the query is run again.
	IsOutdated func(context.Context) (bool, error)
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
	// AddGroup takes a whole row group of one partition. If it has one part, the sink may encode that after it returns.
	AddGroup(partition [][]byte, rows int64, parts []parquetio.Part) error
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
	guess      *guess // set if the columns were inferred from samples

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

// noticeAbout gives a notice whose text continues a sentence that starts with the file's name.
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
