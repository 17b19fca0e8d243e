package textio

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// JSON has one null, but a json column has two: SQL's null and the JSON value null. JSONRows writes a tab after
// the JSON value, which other readers skip as white space.
const (
	jsonNull     = "null"
	nullMark     = "\t"
	afterAnyJSON = ",}]"
)

// IsNoValue reports whether the text of a json field is SQL's null. following is the text after it, which may start with the tab.
func IsNoValue(f *schema.Field, text, following []byte) bool {
	rest, isMarked := bytes.CutPrefix(following, []byte(nullMark))
	isMarked = isMarked && len(rest) > 0 && bytes.ContainsAny(rest[:1], afterAnyJSON)
	return string(text) == jsonNull && !isMarked && !f.Required
}

// jsonValue adds the next value, of any shape, to a json column.
func (s *jsonShredder) jsonValue(n *batch.Node, rep uint8) {
	text, err := s.decoder.ReadValue()
	if s.check(err); err != nil {
		return
	}
	if IsNoValue(&n.Field, text, s.decoder.UnreadBuffer()) {
		s.fail(s.rows.null(n, rep))
	} else {
		s.fail(s.rows.addJSON(n, rep, text))
	}
}

// jsonCell adds a CSV cell to a json column. The text null is the JSON value, unless it is unquoted and --null lists it.
func (b *rowBuilder) jsonCell(n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error {
	text = spelling.Trim(text)
	isNull := b.rules.IsNull(text)
	if isNull && (syntax == spelling.Unquoted && b.rules.NamesNulls() || !jsontext.Value(text).IsValid()) {
		return b.null(n, rep)
	}
	return b.addJSON(n, rep, text)
}

func (b *rowBuilder) addJSON(n *batch.Node, rep uint8, text []byte) (err error) {
	if b.value, err = scalar.Parse(b.value[:0], &n.Field.Type, text); err != nil {
		return b.valueError(n, scalar.ValueError(text, &n.Field.Type, err))
	}
	b.add(n, rep, b.value)
	return nil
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
