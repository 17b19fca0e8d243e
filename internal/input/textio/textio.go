// Package textio reads CSV, JSON and xlsx into typed batches, infers their types, and writes rows as CSV and JSON.
//
// Reading streams. One goroutine cuts the text into blocks of whole records, following only quotes or braces. All cores parse the
// blocks, and the rows are delivered in order. A sheet is first turned into delimited text, so that it shares header detection with CSV.
//
// An inference pass looks at every value, so the types and locale conventions that it chooses lose nothing, wherever an odd value is.
// Reading into known types needs that pass only at the first value whose meaning depends on the conventions, so a clean file is read once.
// The same holds for a large file whose first rows have proposed its types. See Destination.VerifySample.
package textio

import (
	"fmt"
	"io"
	"sync"

	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/unpack"
	"lakefs-mount/internal/input/xlsx"
	"lakefs-mount/schema"
)

// Format names a text format. A workbook counts as one.
type Format string

// The formats. CSV and TSV differ only in the delimiter that is tried first. JSON and JSONLines differ mainly in how they are written.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONLines Format = "jsonl"
	JSON      Format = "json"
	XLSX      Format = "xlsx"
)

// IsJSON reports whether the format is JSON or JSON Lines.
func (f Format) IsJSON() bool { return f == JSON || f == JSONLines }

// ColumnsError says that the input's columns do not fit the table's.
type ColumnsError struct {
	Row int64 // the row with the mismatch, or 0 for the header
	Err error
}

func (e *ColumnsError) Error() string {
	if e.Row == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("row %d: %v", e.Row, e.Err)
}

func (e *ColumnsError) Unwrap() error { return e.Err }

// Input describes a file to read.
type Input struct {
	Name    string // for the notices of an Inference
	Bytes   *io.SectionReader
	Format  Format
	Options *Options
	// Known holds the columns that the file is likely to have. They help to find its header.
	Known      schema.Schema
	ScratchDir string

	// Notice and Progress may be nil, and are called on any goroutine. A notice continues a sentence that starts with the file's name.
	Notice   func(text string)
	Progress func(bytes int64)
	// NonData, if set, is where Read stores the non-data records below the header, sorted by line.
	NonData *[]delimited.NonDataRecord
}

// File is an open Input whose dialect and header are known. It must be closed.
type File struct {
	Input
	header *delimited.Header // nil for JSON
	book   *xlsx.Workbook
	sheet  xlsx.Sheet
	// classification runs classify on first use. It is nil during incremental validation.
	classification func() (*delimited.Classification, error)
}

// Open sniffs a file's dialect and header, and chooses a workbook's sheet.
func Open(in Input) (_ *File, err error) {
	f := &File{Input: in}
	switch in.Format {
	case JSON, JSONLines:
		if f.Options = f.Options.forJSON(); in.Format == JSON {
			err = f.checkJSONStart()
		}
		return f, err
	case XLSX:
		err = f.openWorkbook()
	default:
		f.header, err = f.sniff()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	f.classification = sync.OnceValues(f.classify)
	for _, notice := range f.header.Notices {
		f.notice("%s", notice)
	}
	if lines := f.Options.hints.Skip.String(); lines != "" {
		f.notice("is read without the lines that skip-lines names: %s", lines)
	}
	return f, nil
}

// Close frees a workbook's scratch space.
func (f *File) Close() {
	if f.book != nil {
		f.book.Close()
	}
}

func (f *File) notice(format string, args ...any) {
	if f.Notice != nil {
		f.Notice(fmt.Sprintf(format, args...))
	}
}

// text returns the file as UTF-8, from its start. progress may be nil.
func (f *File) text(progress func(int64)) (io.Reader, error) {
	if f.book != nil {
		return f.book.Text(f.sheet)
	}
	return unpack.Open(counted{io.NewSectionReader(f.Bytes, 0, f.Bytes.Size()), progress}, f.Options.charset)
}

type counted struct {
	io.Reader
	progress func(int64)
}

func (c counted) Read(buffer []byte) (int, error) {
	n, err := c.Reader.Read(buffer)
	if c.progress != nil {
		c.progress(int64(n))
	}
	return n, err
}
