// Package source reads the inputs of a write: files, folders and streams, in any
// format. It finds their schema and feeds their rows, fitted to a table, to a Sink.
//
// Rows keep the order of the inputs, and a folder's files go in name order. An
// error names the input that caused it. No data file is passed over in silence.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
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

// Destination is the table that rows are fitted to.
type Destination struct {
	Layout      *batch.Layout
	PartitionBy []int        // leaves
	Declared    map[int]bool // columns whose types the user has just given
	// Loose, if set, is the layout of batches: the table's columns, none "not null", then
	// others. Only a file with all the table's columns and no other is fed as row groups.
	Loose *batch.Layout
	// Leading lists the columns that come first in a file with no header.
	Leading []int
	// Needed tells the fields that each file must have, although they could be null.
	Needed convert.Needed
	// AsksForTypes makes a value for an untyped field a *convert.FirstValueError. Otherwise such a field takes any scalar as text.
	AsksForTypes bool
	// Picked is a column of Loose that a Parquet file may have at a path in a struct. The rest of the struct is left out.
	Picked struct {
		Column int
		Path   []string
	}
	// IndexUse is what the write wants of a data frame's unnamed index, unless its column is one of Keyed: the key and precombine columns.
	IndexUse textio.IndexUse
	Keyed    []int
	// Unused, if set, tells by position the columns that a batch may leave empty.
	Unused []bool
	// OnlyBatches rules out row groups altogether.
	OnlyBatches bool
	// Advise returns a better way out for a column that the table lacks, or "".
	Advise func(unknown string) string
}

func (t *Destination) batchLayout() *batch.Layout { return cmp.Or(t.Loose, t.Layout) }

// ExpectedColumns returns the columns in the order that a file is likely to have them.
func (t *Destination) ExpectedColumns() (s schema.Schema) {
	for _, column := range t.Leading {
		s.Fields = append(s.Fields, t.Layout.Schema.Fields[column])
	}
	for column, f := range t.Layout.Schema.Fields {
		if !slices.Contains(t.Leading, column) {
			s.Fields = append(s.Fields, f)
		}
	}
	return s
}

// explain makes a mismatch speak of the table, and not of the loose layout.
func (t *Destination) explain(m *schema.MismatchError) {
	if m.Table = t.Layout.Schema; m.Unknown == "" {
		return
	}
	if advice := t.Advise(m.Unknown); advice != "" {
		m.Reason = strings.TrimSuffix(m.Reason, convert.UnknownColumnAdvice) + advice
	}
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
		switch {
		case err != nil:
		case f.format == Parquet:
			err = s.feedParquet(f, r, target, defaults, sink)
		default:
			err = s.feedText(ctx, f, r, target, defaults, sink)
		}
		if mismatch, is := errors.AsType[*schema.MismatchError](err); is {
			target.explain(mismatch)
		}
		return err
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

// defaults returns the values that the file's folders give, by column.
func (s *Reader) defaults(f *file, target *Destination) (map[int][]byte, error) {
	values, table := map[int][]byte{}, target.batchLayout()
	for _, folder := range f.folders {
		column := table.Schema.Find(folder.column)
		if column < 0 && folder.above {
			s.notice("the folder of %q in the path is not a column; to make it one, create the table from the folder above it", folder.column)
			continue
		}
		if column < 0 {
			return nil, fmt.Errorf("its folder names a column: %w\n  table schema: %s", convert.UnknownColumn(folder.column), target.Layout.Schema)
		}
		if values[column] = nil; folder.text == nil {
			continue
		}
		if f := table.Schema.Fields[column]; f.Untyped && target.AsksForTypes {
			return nil, &convert.FirstValueError{Field: f, Type: f.Type}
		}
		t, text := &table.Schema.Fields[column].Type, []byte(*folder.text)
		value, err := []byte{}, errors.New("a folder's name holds only one value")
		// Hive and Spark jobs pad a month, day or hour to two digits, as in month=03.
		if isPaddedPair := len(text) == 2 && text[0] == '0'; !isPaddedPair {
			if err := s.text.Rules().CheckNumeral(t, text, text); err != nil {
				return nil, fmt.Errorf("its folder, column %q: %w", folder.column, err)
			}
		}
		if !t.Kind.IsNested() {
			value, err = scalar.Parse(value, t, text)
		}
		if err != nil {
			return nil, fmt.Errorf("its folder, column %q: %w", folder.column, scalar.ValueError(text, t, err))
		}
		values[column] = value
	}
	return values, nil
}
