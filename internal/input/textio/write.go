package textio

import (
	"cmp"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/schema"
)

// Writer writes rows as text that File.Read reads back unchanged. It must be closed, unless the text is given up.
//
// It formats on all cores, and writes to the underlying writer only during its own calls, in whole rows.
type Writer struct {
	// RawFormulas omits the apostrophe before CSV text that a spreadsheet would run as a formula.
	RawFormulas bool

	formatter // formats the header and the first rows
	out       io.Writer
	line      int64 // the number of the next line to flush, while skipped lines remain; 0 before the first flush
	started   bool
	pieces    *pieceQueue // formats the rows after the first flush, so a short text needs no copy and no goroutine
}

// style is how rows are written. It does not change after the first row.
type style struct {
	layout         *batch.Layout
	format         Format
	options        *Options // the options under which the text must read back
	isStandard     bool     // no option is set
	escapesFormula bool
	hints          delimited.Hints
	dialect        delimited.Dialect
}

// formatter turns consecutive rows into text.
type formatter struct {
	*style
	rows int64 // the number of the last row that was begun
	text []byte
	cell []byte
	// isOrdinary, if set, marks the leaves whose texts have no special byte.
	isOrdinary []bool
	err        error // set at the first value that cannot be written under the options
}

// NewWriter returns a writer for any format but XLSX.
func NewWriter(out io.Writer, layout *batch.Layout, format Format) *Writer {
	w := &Writer{out: out, formatter: formatter{style: &style{layout: layout, format: format}}}
	w.Follow(new(Options))
	w.isStandard = true
	return w
}

// Follow makes the export read back unchanged under a table's stored text options. It must be called before
// Write. Each line that skip-lines names gets a filler, and an encoding option adds a byte order mark. A value
// that null or date-format would misread gets another spelling, such as -999.0 under null=-999.
func (w *Writer) Follow(stored *Options) {
	if w.options, w.isStandard = stored, false; w.format.IsJSON() {
		w.options = stored.forJSON()
		return
	}
	w.hints = (&Input{Format: w.format, Options: stored, Known: w.layout.Schema}).headerHints()
	w.dialect = w.hints.DialectToWrite()
}

// Write adds the rows of a batch. The error of a row may come from a later call.
func (w *Writer) Write(b *batch.Batch) error {
	const firstFlushBytes = 256 << 10
	w.start()
	if w.pieces == nil {
		rows, done := w.cursorsOf(b), 0
		for ; done < b.Rows && len(w.text) < firstFlushBytes && w.err == nil; done++ {
			w.addRow(rows)
		}
		if len(w.text) < firstFlushBytes {
			return w.err
		} else if err := w.flush(false); err != nil {
			return err
		}
		w.pieces = newPieceQueue(w.style, w.rows, func(f *formatter) error {
			w.text, w.err, f.text = f.text, cmp.Or(w.err, f.err), w.text
			return w.flush(false)
		})
		_, b = cutBatch(b, done)
	}
	return w.pieces.add(b)
}

// cursorsOf starts at the first row of a batch.
func (s *style) cursorsOf(b *batch.Batch) *JSONRows {
	rows := NewJSONRows(s.layout, b)
	rows.marksFloats = true
	if !s.isStandard {
		rules := &s.options.forJSON().Rules
		rows.localize = func(kind schema.Kind, text []byte) []byte { return rules.Localize(kind, text, s.dialect.Delimiter) }
	}
	return rows
}

func (w *formatter) addRow(rows *JSONRows) {
	switch w.rows++; {
	case w.format == JSONLines:
		w.text = append(rows.Next(w.text), '\n')
	case w.format == JSON && w.rows == 1:
		w.text = rows.Next(append(w.text, '\n'))
	case w.format == JSON:
		w.text = rows.Next(append(w.text, ",\n"...))
	default:
		w.addRecord(rows)
	}
}

// Close writes the remaining text. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.start(); w.pieces != nil {
		if err := w.pieces.finish(); err != nil {
			return err
		}
	}
	if w.format == JSON {
		w.text = append(w.text, "\n]\n"...)
	}
	return w.flush(true)
}

func (w *Writer) flush(isLast bool) error {
	if w.err != nil {
		return w.err
	}
	if !w.isStandard && !w.format.IsJSON() {
		var preamble []byte
		if w.line == 0 {
			if !w.options.charset.IsUTF8() { // the mark overrides the table's encoding option
				preamble = []byte(byteOrderMark)
			}
			preamble = append(preamble, w.hints.DelimiterLine(w.text, isLast)...)
			w.line = 1 + delimited.CountLines(preamble)
		}
		w.text, w.line = w.hints.WithFillers(w.text, w.line, isLast)
		w.text = slices.Insert(w.text, 0, preamble...)
	}
	_, err := w.out.Write(w.text)
	w.text = w.text[:0]
	return err
}

func (w *Writer) start() {
	switch {
	case w.started, w.format == JSONLines:
	case w.format == JSON:
		w.text = append(w.text, '[')
	default:
		w.escapesFormula = !w.RawFormulas
		w.addHeader()
	}
	w.started = true
}
