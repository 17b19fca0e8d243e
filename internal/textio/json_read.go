package textio

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/scalar"
	"lakefs-mount/schema"
)

// jsonShredder spreads JSON values over the leaves of the table.
type jsonShredder struct {
	jsonScanner
	rows *rowBuilder
	seen []bool // a stack, with a flag for each field of each open object
}

func newJSONShredder(rows *rowBuilder) *jsonShredder { return &jsonShredder{rows: rows} }

func readJSONLines(lines *lineReader, rows *rowBuilder) error {
	s := newJSONShredder(rows)
	return s.eachObject(lines, func(size int) (bool, error) {
		s.object(nil, rows.table.Columns, 0)
		if err := s.finish(); err != nil {
			return false, err
		}
		return true, rows.endRow(size)
	})
}

// cell adds a nested value that a CSV cell holds as JSON.
func (s *jsonShredder) cell(n *batch.Node, text []byte) error {
	s.reset(text)
	s.value(n, 0)
	err := s.finish()
	if errors.Is(err, errNotJSON) {
		return s.rows.fault(n, scalar.Misfit(text, &n.Field.Type, err))
	}
	return err
}

func (s *jsonShredder) value(n *batch.Node, rep uint8) {
	switch token, kind := s.peek(), n.Field.Type.Kind; {
	case token == 0:
	case token == 'n':
		s.skipToken()
		s.fail(s.rows.null(n, rep))
	case !kind.IsNested():
		s.scalar(n, rep)
	case kind == schema.Struct && token == '{':
		s.object(n, n.Children, rep)
	case kind == schema.List && token == '[':
		s.entries(n, rep, func(rep uint8) { s.value(&n.Children[0], rep) })
	case kind == schema.Map && token == '{' && !n.Children[0].Field.Type.Kind.IsNested():
		s.entries(n, rep, func(rep uint8) {
			s.scalar(&n.Children[0], rep)
			s.value(&n.Children[1], rep)
		})
	case kind == schema.Map && token == '[':
		s.entries(n, rep, func(rep uint8) { s.pair(n, rep) })
	default:
		s.misfit(n)
	}
}

func (s *jsonShredder) scalar(n *batch.Node, rep uint8) {
	if text := s.text(); s.err == nil {
		s.fail(s.rows.scalar(n, rep, text))
	}
}

func (s *jsonShredder) misfit(n *batch.Node) {
	text := s.text()
	s.fail(s.rows.fault(n, scalar.Misfit(text, &n.Field.Type, errors.New("it has another shape"))))
}

// pair reads an entry of a map that is written as [{"key": ..., "value": ...}].
func (s *jsonShredder) pair(n *batch.Node, rep uint8) {
	if s.peek() == '{' {
		s.object(n, n.Children, rep)
	} else {
		s.misfit(n)
	}
}

func (s *jsonShredder) entries(n *batch.Node, rep uint8, entry func(rep uint8)) {
	s.skipToken()
	empty := true
	for ; s.more(); rep, empty = n.Rep, false {
		entry(rep)
	}
	if empty {
		s.rows.stop(n, rep, n.Def)
	}
}

// object reads the fields of a struct, or of a row if parent is nil.
func (s *jsonShredder) object(parent *batch.Node, fields []batch.Node, rep uint8) {
	s.skipToken()
	base := len(s.seen)
	s.seen = append(s.seen, make([]bool, len(fields))...)
	defer func() { s.seen = s.seen[:base] }()

	for i := 0; s.more(); i++ {
		name := s.text()
		if i >= len(fields) || fields[i].Field.Name != string(name) {
			i = slices.IndexFunc(fields, func(n batch.Node) bool { return strings.EqualFold(n.Field.Name, string(name)) })
		}
		if i < 0 {
			s.unknown(parent, string(name))
			return
		}
		if s.seen[base+i] {
			s.fail(s.rows.fault(&fields[i], errors.New("it is given twice, as letter case does not count; remove one")))
		}
		s.seen[base+i] = true
		s.value(&fields[i], rep)
	}
	for i := range fields {
		switch {
		case s.seen[base+i]:
		case parent == nil:
			s.fail(s.rows.absent(i))
		default:
			s.fail(s.rows.null(&fields[i], rep))
		}
	}
}

func (s *jsonShredder) unknown(parent *batch.Node, name string) {
	if parent != nil {
		name = fmt.Sprintf("%s.%s", s.rows.name(parent), name)
	}
	s.fail(&ColumnsError{Row: s.rows.row, Err: convert.UnknownColumn(name)})
}
