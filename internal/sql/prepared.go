package sql

import (
	"errors"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// prepared is a query whose errors point at the user's words. The caller must close it.
type prepared struct {
	duck.Query
	scope *scope
	text  *sqltext.Text
}

// prepare builds a query from parts, as sqltext.Build does, and prepares it.
func (sc *scope) prepare(parts ...any) (*prepared, error) {
	text, err := sqltext.Build(sc.resolve, parts...)
	if err != nil {
		return nil, err
	}
	p := &prepared{scope: sc, text: text}
	if p.Query, err = sc.engine.Prepare(sc.ctx, text.String()); err != nil {
		return nil, p.explain(err)
	}
	return p, nil
}

// each runs the query, and calls visit with batches in a given layout.
func (p *prepared) each(as *batch.Layout, visit func(*batch.Batch) error) error {
	return p.explain(p.Run(p.scope.ctx, as, visit))
}

func (p *prepared) explain(err error) error {
	fault, isFromDuckDB := errors.AsType[*duck.Error](err)
	if !isFromDuckDB {
		return err
	}
	for _, table := range p.scope.registered {
		rowID := sqltext.Quote(table.RowIDColumn)
		if strings.Contains(fault.Message, rowID+" must appear in the GROUP BY") {
			return errors.New("an aggregate cannot stand here; put it in a subquery, as in (SELECT max(n) FROM t)")
		}
		fault.Message = strings.NewReplacer(rowID+", ", "", ", "+rowID, "", "\nCandidate bindings: "+rowID, "").Replace(fault.Message)
	}
	if fault.MissingTable != "" {
		err = p.scope.noTable(fault.MissingTable)
	} else if strings.HasPrefix(fault.Message, "syntax error") && !p.text.IsUserText(fault.Offset) {
		err = errors.New("syntax error: something is missing here")
	}
	return p.text.Blame(fault.Offset, err)
}

// execute runs a statement, and calls visit with its rows in their own types.
func (sc *scope) execute(visit func(*batch.Batch) error, parts ...any) error {
	p, err := sc.prepare(parts...)
	if err != nil {
		return err
	}
	defer p.Close()
	return p.each(layoutOf(p.Columns()), visit)
}

func discard(*batch.Batch) error { return nil }

// columns returns the columns of a query, without running it.
func (sc *scope) columns(parts ...any) ([]schema.Field, error) {
	p, err := sc.prepare(parts...)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	return p.Columns(), nil
}

// value returns the text of an expression's value, or "" for null.
func (sc *scope) value(at sqltext.Span, parts ...any) (text string, err error) {
	p, err := sc.prepare("SELECT ", parts)
	if err != nil {
		return "", at.Blame(err)
	}
	defer p.Close()
	columns, rows := p.Columns(), 0
	errNotSingle := errors.New("expected a single value")
	if len(columns) != 1 || columns[0].Type.Kind.IsNested() {
		return "", at.Blame(errNotSingle)
	}
	err = p.each(layoutOf(columns), func(b *batch.Batch) error {
		if rows += b.Rows; rows > 1 {
			return errNotSingle
		}
		if b.Columns[0].Values() > 0 {
			if text = string(scalar.Format(nil, &columns[0].Type, b.Columns[0].Value(0))); text == "" {
				return errors.New("this is empty; give a value")
			}
		}
		return nil
	})
	return text, at.Blame(err)
}

func layoutOf(columns []schema.Field) *batch.Layout {
	return batch.NewLayout(schema.Schema{Fields: columns})
}
