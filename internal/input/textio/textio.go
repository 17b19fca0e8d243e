// Package textio reads CSV, JSON and xlsx into typed batches, and writes rows as CSV and JSON.
//
// Reading streams: the text is cut into blocks of whole records, which are parsed on all cores and
// delivered in order. A survey looks at every value, so a type or style that it chooses loses nothing,
// wherever the odd value stands. A file is surveyed only if its schema is wanted, or a value needs it.
package textio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/unpack"
	"lakefs-mount/internal/input/xlsx"
	"lakefs-mount/schema"
)

// Format is a kind of text file.
type Format string

// The formats. CSV and TSV differ only in the delimiter that is tried first, and the two kinds of JSON only in how they are written.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONLines Format = "jsonl"
	JSON      Format = "json"
	XLSX      Format = "xlsx"
)

// IsJSON is true of JSON Lines too.
func (f Format) IsJSON() bool { return f == JSON || f == JSONLines }

// ColumnsError says that the input's columns do not fit the table's.
type ColumnsError struct {
	Row int64 // where that showed; 0 for the header
	Err error
}

func (e *ColumnsError) Error() string {
	if e.Row == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("row %d: %v", e.Row, e.Err)
}

func (e *ColumnsError) Unwrap() error { return e.Err }

// Input is a file to read.
type Input struct {
	Name    string // for the notices of an Inference
	Bytes   *io.SectionReader
	Format  Format
	Options *Options
	// Known holds columns that the file is likely to have. They help to find its header.
	Known      schema.Schema
	ScratchDir string

	// These may be nil, and are called on any goroutine. A notice reads on from the file's name.
	Notice   func(text string)
	Progress func(bytes int64)
	// NonData, if set, gets from Read the records below the header that are no rows, by line.
	NonData *[]delimited.NonDataRecord
}

// File is a Source whose form has been found. It ends with Close.
type File struct {
	Input
	header *delimited.Header // nil for JSON
	book   *xlsx.Workbook
	sheet  xlsx.Sheet
	// classification is nil while the file is still arriving.
	classification func() (*delimited.Classification, error)
}

// Open finds how a file is written.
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
	f.noticeHeader()
	return f, nil
}

// Close frees what the file holds.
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
func (f *File) text(progress func(int64)) (text io.Reader, done func(), err error) {
	if progress == nil {
		progress = func(int64) {}
	}
	if f.book != nil {
		text, err = f.book.Text(f.sheet)
		return text, func() { progress(f.Bytes.Size()) }, err
	}
	return unpack.Open(counted{io.NewSectionReader(f.Bytes, 0, f.Bytes.Size()), progress}, f.Options.charset)
}

type counted struct {
	io.Reader
	progress func(int64)
}

func (c counted) Read(buffer []byte) (int, error) {
	n, err := c.Reader.Read(buffer)
	c.progress(int64(n))
	return n, err
}

// headerHints returns what is known before the header is found.
func (in *Input) headerHints() delimited.Hints {
	hints := in.Options.hints
	hints.DefaultDelimiter, hints.Known, hints.Rules = ',', in.Known, &in.Options.rules
	if in.Format == TSV {
		hints.DefaultDelimiter = '\t'
	}
	return hints
}

// sniff finds the dialect and the header of a delimited file or a sheet.
func (f *File) sniff() (*delimited.Header, error) {
	hints := f.headerHints()
	hints.IsSheet = f.book != nil
	text, done, err := f.text(nil)
	if err != nil {
		return nil, err
	}
	defer done()
	start, err := readStart(text, hints)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, withLineNumber(err, 1, start)
	}
	return delimited.Sniff(start, err != nil, hints)
}

// readStart reads as much text as sniffing looks at. The error is io.EOF if the text ends sooner.
func readStart(text io.Reader, hints delimited.Hints) (_ []byte, err error) {
	const leastBytes, mostBytes, leastLines = 128 << 10, 4 << 20, 20
	var start bytes.Buffer
	for err == nil && start.Len() < mostBytes && delimited.CountLines(start.Bytes()) < int64(hints.HeaderLine+leastLines) {
		_, err = io.CopyN(&start, text, int64(max(leastBytes, start.Len())))
	}
	return start.Bytes(), err
}
