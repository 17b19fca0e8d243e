package textio

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"lakefs-mount/schema"
)

// csvReader splits RFC 4180 text. Package encoding/csv would lose data: it cannot
// tell "" from an absent value, and it rewrites line ends inside quotes.
type csvReader struct {
	lines     *lineReader
	separator byte
	columns   int // 0 until the header is read

	text  []byte // the cells of the record, unquoted, back to back
	cells []cell
}

type cell struct {
	start, end int
	quoted     bool
}

func newCSVReader(r io.Reader, format Format) *csvReader {
	reader := &csvReader{lines: newLineReader(r), separator: ','}
	if format == TSV {
		reader.separator = '\t'
	}
	return reader
}

func (r *csvReader) cell(i int) []byte { return r.text[r.cells[i].start:r.cells[i].end] }

// header returns the columns that the first record names, with no types. An empty input has none.
func (r *csvReader) header() ([]schema.Field, error) {
	if err := r.next(); err != nil {
		return nil, ignoreEOF(err)
	}
	r.columns = len(r.cells)
	fields := make([]schema.Field, r.columns)
	for i := range fields {
		fields[i].Name = string(r.cell(i))
	}
	if err := (schema.Schema{Fields: fields}).Validate(); err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	return fields, nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func trimLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// next reads a record. An empty line is a null if there is one column, and is skipped otherwise.
func (r *csvReader) next() error {
	line, err := r.lines.next()
	for err == nil && r.columns != 1 && len(trimLineEnd(line)) == 0 {
		line, err = r.lines.next()
	}
	if err != nil {
		return err
	}
	first := r.lines.number
	r.text, r.cells = r.text[:0], r.cells[:0]
	for more := true; more; {
		c := cell{start: len(r.text), quoted: len(line) > 0 && line[0] == '"'}
		if c.quoted {
			line, more, err = r.quoted(line[1:])
		} else {
			line, more, err = r.bare(line)
		}
		if err == nil && len(r.cells) == schema.MaxColumns {
			err = fmt.Errorf("it has more than %d values, which is the limit", schema.MaxColumns)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", first, err)
		}
		c.end = len(r.text)
		r.cells = append(r.cells, c)
	}
	if r.columns != 0 && len(r.cells) != r.columns {
		return fmt.Errorf("line %d has %d values but the header has %d; a value that holds %q needs double quotes around it",
			first, len(r.cells), r.columns, r.separator)
	}
	return nil
}

func (r *csvReader) bare(line []byte) (rest []byte, more bool, err error) {
	var value []byte
	if end := bytes.IndexByte(line, r.separator); end >= 0 {
		value, rest, more = line[:end], line[end+1:], true
	} else {
		value = trimLineEnd(line)
	}
	if r.columns == 0 && bytes.IndexByte(value, '\r') >= 0 {
		return nil, false, errors.New("lines end in a bare carriage return; save the file with Unix or Windows line ends")
	}
	r.text = append(r.text, value...)
	return rest, more, nil
}

func (r *csvReader) quoted(line []byte) (rest []byte, more bool, err error) {
	for {
		part, after, found := bytes.Cut(line, []byte{'"'})
		r.text = append(r.text, part...)
		switch {
		case !found:
			if line, err = r.lines.next(); errors.Is(err, io.EOF) || len(r.text) > maxRecordBytes {
				return nil, false, errors.New("a double quote is never closed; close it, or double it if it is part of the value")
			} else if err != nil {
				return nil, false, err
			}
		case len(after) > 0 && after[0] == '"':
			r.text, line = append(r.text, '"'), after[1:]
		case len(after) > 0 && after[0] == r.separator:
			return after[1:], true, nil
		case len(trimLineEnd(after)) == 0:
			return nil, false, nil
		default:
			return nil, false, fmt.Errorf("%.20q follows a closing quote; separate values with %q, and double a quote that is part of one",
				trimLineEnd(after), r.separator)
		}
	}
}
