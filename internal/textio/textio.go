// Package textio reads CSV and JSON Lines into typed batches, and writes rows as JSON.
//
// Reading streams: memory follows the longest record. Inference looks at every
// value, so a type it chooses loses nothing, wherever the odd value stands.
package textio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"lakefs-mount/internal/batch"
)

// Format is a kind of text file.
type Format string

// The formats.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONLines Format = "jsonl"
)

const (
	maxRecordBytes = 64 << 20
	batchRows      = 8192
	batchBytes     = 2 << 20
)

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

// Read calls emit with the rows of r as rows of the table, in batches that are
// valid during the call. defaults holds, by position, the values of columns that r may lack, or nil for null.
func Read(r io.Reader, format Format, table *batch.Layout, defaults map[int][]byte, emit func(*batch.Batch) error) error {
	rows := &rowBuilder{table: table, defaults: defaults, out: table.NewBatch(), emit: emit, row: 1}
	rows.out.Absent = make([][]int32, len(table.Columns))
	var err error
	if format == JSONLines {
		err = readJSONLines(newLineReader(r), rows)
	} else {
		err = readCSV(newCSVReader(r, format), rows)
	}
	if err != nil {
		return err
	}
	return rows.flush()
}

// lineReader returns lines with their ends, less a leading byte order mark.
type lineReader struct {
	reader *bufio.Reader
	long   []byte
	number int64
}

func newLineReader(r io.Reader) *lineReader {
	return &lineReader{reader: bufio.NewReaderSize(r, 256<<10)}
}

func (l *lineReader) next() ([]byte, error) {
	line, err := l.reader.ReadSlice('\n')
	if l.number++; errors.Is(err, bufio.ErrBufferFull) {
		l.long = append(l.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = l.reader.ReadSlice('\n')
			if l.long = append(l.long, line...); len(l.long) > maxRecordBytes {
				return nil, fmt.Errorf("line %d is longer than the limit of %d bytes; split it, or load it as Parquet", l.number, maxRecordBytes)
			}
		}
		line = l.long
	}
	if l.number == 1 {
		line = bytes.TrimPrefix(line, []byte("\xef\xbb\xbf"))
	}
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	return line, err
}
