package textio

import (
	"bytes"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// JSONRows writes the rows of a batch as JSON objects that File.Read reads back. Numbers keep all their digits,
// and NaN and the infinities become strings.
type JSONRows struct {
	layout  *batch.Layout
	rows    *batch.Batch
	cursors []struct{ entry, value int }
	text    []byte

	marksFloats bool // write 2.0 for 2, so that a reader infers a float
	// localize, if set, rewrites a value such as a date, which is not a string but is written as one.
	localize func(kind schema.Kind, text []byte) []byte
}

// NewJSONRows starts at the first row of a batch.
func NewJSONRows(layout *batch.Layout, rows *batch.Batch) *JSONRows {
	return &JSONRows{layout: layout, rows: rows, cursors: make([]struct{ entry, value int }, len(rows.Columns))}
}

// Next appends the next row, which must exist.
func (w *JSONRows) Next(dst []byte) []byte { return w.object(dst, w.layout.Columns) }

func appendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for text that is not UTF-8, which no table holds
	return dst
}

func (w *JSONRows) object(dst []byte, fields []batch.Node) []byte {
	dst = append(dst, '{')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = w.value(append(appendQuoted(dst, fields[i].Field.Name), ':'), &fields[i])
	}
	return append(dst, '}')
}

func (w *JSONRows) skip(n *batch.Node) {
	for leaf := n.First; leaf < n.End; leaf++ {
		w.cursors[leaf].entry++
	}
}

func (w *JSONRows) def(n *batch.Node) uint8 {
	return w.rows.Columns[n.First].Def[w.cursors[n.First].entry]
}

func (w *JSONRows) value(dst []byte, n *batch.Node) []byte {
	switch kind := n.Field.Type.Kind; {
	case w.def(n) < n.Def:
		w.skip(n)
		return append(dst, "null"...)
	case kind == schema.JSON:
		return w.jsonValue(dst, n)
	case kind == schema.Struct:
		return w.object(dst, n.Children)
	case kind == schema.List:
		return w.entries(dst, n, "[]", func(dst []byte) []byte { return w.value(dst, &n.Children[0]) })
	case kind == schema.Map && n.Children[0].Field.Type.Kind.IsNested():
		return w.entries(dst, n, "[]", func(dst []byte) []byte { return w.object(dst, n.Children) })
	case kind == schema.Map:
		return w.entries(dst, n, "{}", func(dst []byte) []byte {
			key, _ := w.scalar(&n.Children[0])
			return w.value(append(w.quoted(dst, &n.Children[0], key), ':'), &n.Children[1])
		})
	}
	text, isLiteral := w.scalar(n)
	if isLiteral {
		return append(dst, text...)
	}
	return w.quoted(dst, n, text)
}

func (w *JSONRows) quoted(dst []byte, n *batch.Node, text []byte) []byte {
	if kind := n.Field.Type.Kind; w.localize != nil && !scalar.IsBytes(kind) {
		text = w.localize(kind, text)
	}
	return appendQuoted(dst, text)
}

func (w *JSONRows) scalar(n *batch.Node) (text []byte, isLiteral bool) {
	cursor, t := &w.cursors[n.First], &n.Field.Type
	value := w.rows.Columns[n.First].Value(cursor.value)
	cursor.entry++
	cursor.value++
	w.text = scalar.Format(w.text[:0], t, value)
	isFinite := t.Kind.IsFloat() && math.Abs(scalar.Float(value)) <= math.MaxFloat64
	if isFinite && w.marksFloats && !bytes.ContainsAny(w.text, ".e") {
		w.text = append(w.text, ".0"...)
	}
	return w.text, isFinite || t.Kind.IsInteger() || t.Kind == schema.Decimal || t.Kind == schema.Bool
}

func (w *JSONRows) entries(dst []byte, n *batch.Node, brackets string, entry func([]byte) []byte) []byte {
	if w.def(n) == n.Def {
		w.skip(n)
		return append(dst, brackets...)
	}
	reps, cursor := w.rows.Columns[n.First].Rep, &w.cursors[n.First]
	dst = entry(append(dst, brackets[0]))
	for cursor.entry < len(reps) && reps[cursor.entry] == n.Rep {
		dst = entry(append(dst, ','))
	}
	return append(dst, brackets[1])
}

// jsonValue appends a value of a json column. A DuckDB result may hold invalid JSON, such as NaN, which becomes a string.
func (w *JSONRows) jsonValue(dst []byte, n *batch.Node) []byte {
	text, _ := w.scalar(n)
	out, err := scalar.Parse(dst, &n.Field.Type, text)
	switch {
	case err != nil:
		return appendQuoted(dst, text)
	case !n.Field.Required && string(out[len(dst):]) == jsonNull:
		return append(out, nullMark...)
	}
	return out
}
