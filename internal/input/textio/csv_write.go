package textio

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

const (
	byteOrderMark = "\ufeff"
	bareNull      = `\N`
)

func (w *formatter) addHeader() {
	if w.hints.HeaderLine == delimited.NoHeader {
		return
	}
	w.text = append(w.text, strings.Repeat("\n", max(0, w.hints.HeaderLine-1))...)
	for i := range w.layout.Columns {
		n := &w.layout.Columns[i]
		w.separate(i)
		w.addText(n, []byte(n.Field.Name), false)
	}
	w.text = append(w.text, '\n')
}

func (w *formatter) separate(column int) {
	if column > 0 {
		w.text = append(w.text, w.dialect.Delimiter)
	}
}

func (w *formatter) addRecord(rows *JSONRows) {
	start, columns := len(w.text), w.layout.Columns
	for i := range columns {
		w.separate(i)
		switch n := &columns[i]; {
		case rows.def(n) < n.Def:
			rows.skip(n)
		case n.Children != nil:
			if w.cell = rows.value(w.cell[:0], n); w.options.Rules.NamesNull(w.cell) { // --null may list []
				w.cell = bytes.Join([][]byte{w.cell[:1], w.cell[1:]}, []byte(" "))
			}
			w.addQuoted(n, w.cell)
		case n.Field.Type.Kind == schema.JSON:
			w.addQuoted(n, rows.take(n))
		case n.Field.Type.Kind == schema.String:
			text := rows.take(n)
			looksLikeHeader := string(text) == n.Field.Name && w.hints.HeaderLine != delimited.NoHeader
			isLabel := len(columns) > 1 && w.hints.IsLabel(text)
			if isLabel && !w.dialect.HasQuotes() && len(w.text)-start == i {
				w.refuse(n, text)
			}
			looksLikeNonData := isLabel || w.rows == 1 && delimited.IsUnit(text)
			w.addText(n, text, looksLikeHeader || looksLikeNonData || w.options.Rules.NamesNull(text))
		case w.isStandard:
			w.text = rows.appendScalar(w.text, n, rows.take(n))
		default:
			w.cell = rows.appendScalar(w.cell[:0], n, rows.take(n))
			w.addLocalized(n, w.cell)
		}
	}
	if record := w.text[start:]; len(record) < len(columns) {
		w.text = w.text[:start]
		w.addNullRecord()
	} else if !w.dialect.HasQuotes() && len(spelling.Trim(bytes.ReplaceAll(record, []byte{w.dialect.Delimiter}, nil))) == 0 {
		w.refuse(&columns[0], record) // the record would read back as an empty line
	}
	w.text = append(w.text, '\n')
}

// addNullRecord writes a row of nulls that does not read back as an empty line. It puts "" in the first non-text column, or else writes \N.
func (w *formatter) addNullRecord() {
	marked, mark := 0, []byte(bareNull)
	for i, f := range w.layout.Schema.Fields {
		if !scalar.IsBytes(f.Type.Kind) && w.dialect.HasQuotes() {
			marked, mark = i, w.dialect.AppendQuoted(nil, nil)
			break
		}
	}
	for i := range w.layout.Columns {
		if w.separate(i); i == marked {
			w.text = append(w.text, mark...)
		}
	}
}

func (w *formatter) addLocalized(n *batch.Node, text []byte) {
	kind, rules := n.Field.Type.Kind, &w.options.Rules
	if kind != schema.Binary {
		text = rules.Localize(kind, text, w.dialect.Delimiter)
	}
	switch isNull := rules.NamesNull(text); {
	case isNull && kind != schema.Binary:
		w.refuse(n, text)
	case isNull, !w.dialect.HasQuotes(), bytes.IndexByte(text, w.dialect.Delimiter) >= 0:
		w.addQuoted(n, text)
	default:
		w.text = append(w.text, text...)
	}
}

// specialBytes are those that some dialect gives a meaning.
const specialBytes = ",;|\t\"\r\n\\"

var isSpecial = func() (table [256]bool) {
	for _, c := range specialBytes {
		table[c] = true
	}
	return table
}()

// findOrdinaryLeaves notes the columns of a piece in which no value has a special byte. Searching a whole column costs far less than searching each value.
func (w *formatter) findOrdinaryLeaves(b *batch.Batch) {
	w.isOrdinary = w.isOrdinary[:0]
	for i := range b.Columns {
		data := b.Columns[i].Data
		w.isOrdinary = append(w.isOrdinary, w.layout.Leaves[i].Field.Type.Kind == schema.String && bytes.IndexByte(data, w.dialect.Delimiter) < 0 &&
			!slices.ContainsFunc([]byte(specialBytes), func(c byte) bool { return bytes.IndexByte(data, c) >= 0 }))
	}
}

func (w *formatter) hasSpecial(n *batch.Node, text []byte) bool {
	return (w.isOrdinary == nil || !w.isOrdinary[n.First]) && slices.ContainsFunc(text, func(c byte) bool { return isSpecial[c] || c == w.dialect.Delimiter })
}

// addText adds a string, in quotes if it could be read back as anything else.
func (w *formatter) addText(n *batch.Node, text []byte, mustQuote bool) {
	if w.escapesFormula && spelling.NeedsEscape(text) {
		text = append([]byte{'\''}, text...)
	}
	var inferrer scalar.Inferrer
	isPlain := !mustQuote && spelling.IsPlainText(text) && len(spelling.Trim(text)) == len(text) && text[0] != '\'' &&
		!bytes.HasPrefix(text, []byte(byteOrderMark)) && !bytes.HasPrefix(text, []byte("sep="))
	if isPlain && !w.hasSpecial(n, text) && inferrer.Add(text) == scalar.Text {
		w.text = append(w.text, text...)
	} else {
		w.addQuoted(n, text)
	}
}

// addQuoted adds a cell in quotes. If the dialect has no quotes, the export fails unless the text reads back without them.
func (w *formatter) addQuoted(n *batch.Node, text []byte) {
	if w.dialect.HasQuotes() {
		w.text = w.dialect.AppendQuoted(w.text, text)
		return
	}
	var ok bool
	if w.text, ok = w.dialect.AppendUnquoted(w.text, text); !ok || len(text) == 0 || w.rows > 0 && w.options.Rules.NamesNull(text) {
		w.refuse(n, text)
	}
}

func (w *formatter) refuse(n *batch.Node, text []byte) {
	place := "the header"
	if w.rows > 0 {
		place = fmt.Sprintf("row %d", w.rows)
	}
	w.err = cmp.Or(w.err, fmt.Errorf("%s, column %q: under the table's options for quotes and nulls, no text reads as %.80q; "+
		"export Parquet or JSON, or give --standard", place, n.Field.Name, text))
}
