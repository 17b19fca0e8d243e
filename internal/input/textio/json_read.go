package textio

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// jsonShredder shreds JSON values into the table's leaf columns.
type jsonShredder struct {
	jsonScanner
	rows *rowBuilder
	seen []bool // a stack, with a flag for each field of each open struct

	lookups fieldLookups
}

// fieldLookups has the lookup of each struct.
type fieldLookups map[*batch.Node]*fieldLookup

// fieldLookup finds a struct's fields by JSON key, and caches the results.
type fieldLookup struct {
	index schema.Index
	byKey map[string]int
	order keyOrder[int]
}

func parseJSON(b *block, rows *rowBuilder) error {
	s := jsonShredder{rows: rows}
	if s.lookups, _ = rows.lookups.Get().(fieldLookups); s.lookups == nil {
		s.lookups = fieldLookups{}
	}
	defer rows.lookups.Put(s.lookups)
	return s.eachObject(b, func() error {
		rows.startRow()
		if s.object(nil, rows.Layout.Columns, 0); s.err != nil {
			return s.err
		}
		return rows.endRow(s.at)
	})
}

// cell adds a nested value that a CSV cell holds as JSON.
func (s *jsonShredder) cell(n *batch.Node, text []byte) error {
	s.reset(quoteNonFinite(text))
	s.value(n, 0)
	err := s.finish()
	if errors.Is(err, scalar.ErrNotJSON) {
		return s.rows.valueError(n, scalar.ValueError(text, &n.Field.Type, err))
	}
	return err
}

func (s *jsonShredder) value(n *batch.Node, rep uint8) {
	switch token, kind := s.peek(), n.Field.Type.Kind; {
	case token == 0:
	case kind == schema.JSON:
		s.jsonValue(n, rep)
	case token == 'n':
		s.literal(jsonNull)
		s.fail(s.rows.null(n, rep))
	case !kind.IsNested() && token == '"':
		s.scalar(n, rep, s.string(), spelling.JSONString)
	case !kind.IsNested():
		s.scalar(n, rep, s.raw(), spelling.Typed)
	case kind == schema.Struct && token == '{':
		s.object(n, n.Children, rep)
	case kind == schema.List && token == '[':
		s.entries(n, rep, func(rep uint8) { s.value(&n.Children[0], rep) })
	case kind == schema.Map && token == '{' && !n.Children[0].Field.Type.Kind.IsNested():
		first := len(s.keys)
		s.entries(n, rep, func(rep uint8) {
			key := s.key()
			s.noteKey(key)
			s.scalar(&n.Children[0], rep, key, spelling.JSONString)
			s.value(&n.Children[1], rep)
		})
		s.checkKeys(first)
	case kind == schema.Map && token == '[': // as in [{"key": ..., "value": ...}]
		s.entries(n, rep, func(rep uint8) {
			if s.peek() == '{' {
				s.object(n, n.Children, rep)
			} else {
				s.failShape(n, s.text())
			}
		})
	case token == '"':
		if text := s.text(); s.rows.rules.IsNull(spelling.Trim(text)) {
			s.fail(s.rows.null(n, rep))
		} else {
			s.failShape(n, text)
		}
	default:
		s.failShape(n, s.text())
	}
}

func (s *jsonShredder) scalar(n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) {
	if s.err == nil {
		s.fail(s.rows.scalar(n, rep, text, syntax))
	}
}

func (s *jsonShredder) failShape(n *batch.Node, text []byte) {
	s.fail(s.rows.valueError(n, scalar.ValueError(text, &n.Field.Type, errors.New("it has another shape"))))
}

func (s *jsonShredder) entries(n *batch.Node, rep uint8, entry func(rep uint8)) {
	closing, empty := s.open(), true
	for ; s.more(closing); rep, empty = n.Rep, false {
		entry(rep)
	}
	if empty {
		s.rows.stop(n, rep, n.Def)
	}
}

// object reads the fields of a struct, or of a row if parent is nil.
func (s *jsonShredder) object(parent *batch.Node, fields []batch.Node, rep uint8) {
	s.open()
	base := len(s.seen)
	if parent != nil { // the builder keeps track of a row's columns
		s.seen = append(s.seen, make([]bool, len(fields))...)
	}
	defer func() { s.seen = s.seen[:base] }()

	lookup := s.lookupOf(parent)
	for position := 0; ; position++ {
		key := lookup.order.next(&s.jsonScanner, position, lookup.find)
		if key == nil {
			break
		}
		i, name := key.field, key.name
		if i < 0 {
			s.unknown(parent, string(name))
			return
		}
		if parent == nil && s.rows.has(i) || parent != nil && s.seen[base+i] {
			s.failIfInvalid()
			s.fail(s.rows.valueError(&fields[i], givenTwice(name, parent != nil)))
			return
		}
		if parent != nil {
			s.seen[base+i] = true
		} else if s.rows.startColumn(i); s.rows.isUnused(i) {
			s.skip(0)
			continue
		}
		s.value(&fields[i], rep)
	}
	if given := s.rows.summary.given; given != nil && parent != nil {
		given.add(&fields[0], s.seen[base:])
	}
	for i, isSeen := range s.seen[base:] {
		if !isSeen {
			s.fail(s.rows.null(&fields[i], rep))
		}
	}
}

// givenTwice returns the error for keys that differ only by letter case. Equal keys are a syntax error.
func givenTwice(key []byte, isNested bool) error {
	wayOut := "rename or remove one"
	if isNested {
		wayOut += ", or declare the object as json or a map with --schema"
	}
	return fmt.Errorf("it is given twice, as %q and an earlier key differ only by letter case, which does not tell columns apart; %s", key, wayOut)
}

// lookupOf returns the lookup for a struct's fields, or for the columns if parent is nil.
func (s *jsonShredder) lookupOf(parent *batch.Node) *fieldLookup {
	lookup := s.lookups[parent]
	if lookup == nil {
		members := s.rows.Layout.Schema
		if parent != nil {
			members = schema.Schema{Fields: parent.Field.Type.Fields}
		}
		lookup = &fieldLookup{index: members.Index(), byKey: map[string]int{}}
		s.lookups[parent] = lookup
	}
	return lookup
}

// find returns the position of the field that a JSON key names, or -1.
func (l *fieldLookup) find(key []byte) int {
	i, seen := l.byKey[string(key)]
	if !seen {
		if i = l.index.Find(string(key)); len(l.byKey) < maxFields { // letter case gives a name very many keys
			l.byKey[string(key)] = i
		}
	}
	return i
}

func (s *jsonShredder) unknown(parent *batch.Node, name string) {
	if parent != nil {
		name = fmt.Sprintf("%s.%s", s.rows.name(parent), name)
	}
	s.fail(&ColumnsError{Row: s.rows.row(), Err: convert.UnknownColumn(name)})
}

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
	text := s.raw()
	if s.err != nil {
		return
	}
	if IsNoValue(&n.Field, text, s.source[s.at:]) {
		s.fail(s.rows.null(n, rep))
	} else {
		s.fail(s.rows.addJSON(n, rep, text))
	}
}

// jsonCell adds a CSV cell to a json column. The text null is the JSON value, unless it is unquoted and --null lists it.
func (b *rowBuilder) jsonCell(n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error {
	text = spelling.Trim(text)
	isNull := b.rules.IsNull(text)
	if isNull && (syntax == spelling.Unquoted && b.rules.Nulls != nil || !jsontext.Value(text).IsValid()) {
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
