package textio

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
)

const longRows = 4000 // more than the first flush takes

// longTable returns rows with nulls and lists. The last row has a line end in its text.
func longTable(t *testing.T) outcome {
	var text []byte
	for i := range longRows - 1 {
		text = fmt.Appendf(text, `{"id":%d,"text":"%s","list":%s}`, i, strings.Repeat("x", 1+i%200), []string{"null", "[]", "[1,null,2]"}[i%3])
	}
	out, err := input{format: JSONLines, text: string(text) + `{"text":"a\nb"}`}.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func writeInBatches(w *Writer, rows *batch.Batch, size int) error {
	for rows.Rows > 0 {
		var head *batch.Batch
		head, rows = cutBatch(rows, min(size, rows.Rows))
		if err := w.Write(head); err != nil {
			return err
		}
	}
	return w.Close()
}

func TestPiecesGiveTheTextOfOneGoroutine(t *testing.T) {
	table := longTable(t)
	defer func(usual int) { pieceBytes = usual }(pieceBytes)
	for format, end := range map[Format]string{CSV: "", JSONLines: "", JSON: "\n]\n"} {
		serial := NewWriter(nil, table.layout, format)
		serial.start()
		for rows := serial.cursorsOf(table.rows); serial.rows < longRows; {
			serial.addRow(rows)
		}
		for _, sizes := range [][2]int{{100, longRows}, {5000, 3}, {5000, 1000}} {
			var text strings.Builder
			pieceBytes = sizes[0]
			w := NewWriter(&text, table.layout, format)
			if err := writeInBatches(w, table.rows, sizes[1]); err != nil || w.pieces == nil || text.String() != string(serial.text)+end {
				t.Errorf("%s in pieces of %d bytes and batches of %d rows differs; the error is %v", format, sizes[0], sizes[1], err)
			}
		}
	}
}

func TestAnErrorInAPieceNamesItsRow(t *testing.T) {
	table := longTable(t)
	options, err := NewOptions(nil, map[string]string{"quote": "none"})
	if err != nil {
		t.Fatal(err)
	}
	w := NewWriter(io.Discard, table.layout, CSV)
	w.Follow(options)
	if err := writeInBatches(w, table.rows, 500); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf(`row %d, column "text"`, longRows)) {
		t.Errorf("got %v", err)
	}
}

type largestWrite int

func (l *largestWrite) Write(text []byte) (int, error) {
	*l = max(*l, largestWrite(len(text)))
	return len(text), nil
}

func TestRowsThatShareALongValueAreNotAllCopiedAtOnce(t *testing.T) {
	const rows, valueBytes = 64, 64 << 10
	layout := batch.NewLayout(mustParse(t, "text string"))
	b := layout.NewBatch()
	c := &b.Columns[0]
	b.Rows, c.Data = rows, bytes.Repeat([]byte("x"), valueBytes)
	c.Def, c.Spans = slices.Repeat([]uint8{c.MaxDef}, rows), slices.Repeat([]batch.Span{{End: valueBytes}}, rows)
	var largest largestWrite
	if err := writeInBatches(NewWriter(&largest, layout, JSONLines), b, rows); err != nil || int(largest) > 3*pieceBytes {
		t.Errorf("a piece has %d bytes; the error is %v", largest, err)
	}
}
