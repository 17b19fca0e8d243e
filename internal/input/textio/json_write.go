package textio

import (
	"math"
	"slices"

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
	keys    map[*batch.Node][][]byte // by the first field of an object
	text    []byte

	marksFloats bool // write 2.0 for 2, so that a reader infers a float
	// localize, if set, rewrites a value such as a date, which is not a string but is written as one.
	localize func(kind schema.Kind, text []byte) []byte
}

// NewJSONRows starts at the first row of a batch.
func NewJSONRows(layout *batch.Layout, rows *batch.Batch) *JSONRows {
	return &JSONRows{layout: layout, rows: rows, keys: map[*batch.Node][][]byte{}, cursors: make([]struct{ entry, value int }, len(rows.Columns))}
}

// Next appends the next row, which must exist.
func (w *JSONRows) Next(dst []byte) []byte { return w.object(dst, w.layout.Columns) }

// Value appends the next value of one column. It does not advance the other columns.
func (w *JSONRows) Value(dst []byte, column int) []byte {
	return w.value(dst, &w.layout.Columns[column])
}

// Columns is Value for several columns, as one object.
func (w *JSONRows) Columns(dst []byte, columns []int) []byte {
	fields := make([]batch.Node, len(columns))
	for i, column := range columns {
		fields[i] = w.layout.Columns[column]
	}
	return w.object(dst, fields)
}

func appendQuoted(dst, text []byte) []byte {
	if isVerbatimASCII(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for text that is not UTF-8, which no table holds
	return dst
}

func (w *JSONRows) object(dst []byte, fields []batch.Node) []byte {
	dst = append(dst, '{')
	for i, key := range w.keysOf(fields) {
		dst = w.value(append(dst, key...), &fields[i])
	}
	return append(dst, '}')
}

// keysOf returns the text that comes before the value of each field of an object.
func (w *JSONRows) keysOf(fields []batch.Node) [][]byte {
	if len(fields) == 0 {
		return nil
	}
	keys := w.keys[&fields[0]]
	if keys == nil {
		for i := range fields {
			keys = append(keys, append(appendQuoted([]byte(",")[:min(i, 1)], []byte(fields[i].Field.Name)), ':'))
		}
		w.keys[&fields[0]] = keys
	}
	return keys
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
	kind := n.Field.Type.Kind
	switch {
	case w.def(n) < n.Def:
		w.skip(n)
		return append(dst, "null"...)
	case kind == schema.String:
		return appendQuoted(dst, w.take(n))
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
			key := &n.Children[0]
			return w.value(append(w.quoted(dst, key, w.take(key)), ':'), &n.Children[1])
		})
	}
	value := w.take(n)
	if kind.IsInteger() || kind == schema.Decimal || kind == schema.Bool || isFinite(kind, value) {
		return w.appendScalar(dst, n, value)
	}
	return w.quoted(dst, n, value)
}

// quoted appends a value as a string.
func (w *JSONRows) quoted(dst []byte, n *batch.Node, value []byte) []byte {
	kind := n.Field.Type.Kind
	if kind == schema.String || kind == schema.JSON {
		return appendQuoted(dst, value)
	}
	if w.text = w.appendScalar(w.text[:0], n, value); w.localize != nil && kind != schema.Binary {
		w.text = w.localize(kind, w.text)
	}
	return appendQuoted(dst, w.text)
}

// take returns a leaf's next value, which must not be null.
func (w *JSONRows) take(n *batch.Node) []byte {
	cursor := &w.cursors[n.First]
	cursor.entry++
	cursor.value++
	return w.rows.Columns[n.First].Value(cursor.value - 1)
}

func isFinite(kind schema.Kind, value []byte) bool {
	return kind.IsFloat() && math.Abs(scalar.Float(value)) <= math.MaxFloat64
}

// appendScalar appends the text of a value.
func (w *JSONRows) appendScalar(dst []byte, n *batch.Node, value []byte) []byte {
	start := len(dst)
	dst = scalar.Format(dst, &n.Field.Type, value)
	if w.marksFloats && isFinite(n.Field.Type.Kind, value) && !slices.ContainsFunc(dst[start:], func(c byte) bool { return c == '.' || c == 'e' }) {
		dst = append(dst, ".0"...)
	}
	return dst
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
	text := w.take(n)
	out, err := scalar.Parse(dst, &n.Field.Type, text)
	switch {
	case err != nil:
		return appendQuoted(dst, text)
	case !n.Field.Required && string(out[len(dst):]) == jsonNull:
		return append(out, nullMark...)
	}
	return out
}
