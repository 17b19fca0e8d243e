package sql

import (
	"context"
	"errors"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Change is a write by predicate whose SQL comes in pieces, from a command's flags. Each piece is parsed alone, so
// it cannot reach into another.
type Change struct {
	where sqltext.Span
	sets  []sqltext.Set
	text  []sqltext.Span
}

// ParseChange parses the values of --set, as in "a = 1, b = a + 1", and at most one value of --where. Without a condition, a change applies to all rows.
func ParseChange(sets, wheres []string) (c *Change, err error) {
	c = new(Change)
	for _, text := range sets {
		parsed, all, err := sqltext.ParseSets(&sqltext.Fragment{Name: "--set", Text: text})
		if err != nil {
			return nil, err
		}
		c.sets, c.text = append(c.sets, parsed...), append(c.text, all)
	}
	if len(wheres) > 0 {
		c.where, err = sqltext.ParseExpression(&sqltext.Fragment{Name: "--where", Text: wheres[0]})
		c.text = append(c.text, c.where)
	}
	return c, err
}

// inSession calls do in a session of its own.
func (c *Change) inSession(table *read.Table, options write.Options, do func(*run) (write.Result, error)) (write.Result, error) {
	s, err := Open(table.Tree)
	if err != nil {
		return write.Result{}, err
	}
	defer s.Close()
	return do(&run{Session: s, lake: s.lake, options: options, tableName: sqltext.Name{Text: table.Name}, text: c.text, files: map[string]*file{}})
}

// Update makes the assignments in the rows that meet the condition.
func (c *Change) Update(ctx context.Context, table *read.Table, options write.Options) (write.Result, error) {
	return c.inSession(table, options, func(r *run) (write.Result, error) {
		return r.editTable(ctx, table, sqltext.Update(r.tableName, c.sets, c.where))
	})
}

// Delete removes the rows that meet the condition.
func (c *Change) Delete(ctx context.Context, table *read.Table, soft bool, options write.Options) (write.Result, error) {
	return c.inSession(table, options, func(r *run) (write.Result, error) {
		statement := sqltext.Delete(r.tableName, c.where)
		if soft {
			statement.Clauses[0].Action = sqltext.SoftDeletes
		}
		return r.editTable(ctx, table, statement)
	})
}

// Overwrite replaces the rows that meet the condition with those of the inputs.
func (c *Change) Overwrite(ctx context.Context, table *read.Table, op write.Overwrite, options write.Options) (write.Result, error) {
	return c.inSession(table, options, func(r *run) (write.Result, error) {
		r.options.Progress = nil // progress counts the inputs, and not the scan
		op.Where = r.predicate(sqltext.Span{}, c.where)
		return op.Run(ctx, table.Table, options)
	})
}

// Purge erases the rows of all history that meet the condition.
func (c *Change) Purge(ctx context.Context, table *read.Table, options write.Options) (write.Result, error) {
	return c.inSession(table, options, func(r *run) (write.Result, error) {
		r.options.Progress = nil // progress counts the rewritten files, and not the scan
		return purge.Purge{Where: r.predicate(sqltext.Span{}, c.where)}.Run(ctx, table.Table, options)
	})
}

// StoredPredicate returns a function that makes a predicate of the SQL in a table's commit record, for a merge. Somebody else may
// have written that SQL, so selecting fails if it reads anything but the row.
func StoredPredicate(tree *read.Tree) func(table, text string) *edit.Predicate {
	return func(table, text string) *edit.Predicate {
		choose := func(ctx context.Context, rows view.Relation, others bool, visit func([]view.RowID) error) error {
			c, err := ParseChange(nil, []string{text})
			if err != nil {
				return err
			} else if !c.where.IsRowByRow() {
				return errors.New("the predicate has a subquery or a window")
			}
			_, err = c.inSession(tree.TableOf(meta.Table{Name: table}), write.Options{}, func(r *run) (write.Result, error) {
				return write.Result{}, r.predicate(sqltext.Span{}, c.where).Select(ctx, rows, others, visit)
			})
			return err
		}
		return &edit.Predicate{Text: text, Select: choose}
	}
}

func (r *run) predicate(with, where sqltext.Span) *edit.Predicate {
	choose := func(ctx context.Context, rows view.Relation, others bool, visit func([]view.RowID) error) error {
		return r.within(ctx, inAnyOrder, func(sc *scope) error {
			table, err := sc.withRowIDs(rows, r.tableName.Text, where)
			if err != nil {
				return err
			}
			return sc.selectRowIDs(table, with, where, others, visit)
		})
	}
	return &edit.Predicate{Text: where.String(), Literals: where.Literals(), IsLookup: where.IsLookup(), Select: choose}
}

// selectRowIDs visits the ids of the rows that meet a condition, or with others, of all the remaining rows.
func (sc *scope) selectRowIDs(table rowsWithIDs, with, where sqltext.Span, others bool, visit func([]view.RowID) error) error {
	condition, pruneBy := []any{"(", where, ")"}, where
	if others {
		condition, pruneBy = append(condition, " IS NOT TRUE"), sqltext.Span{}
	}
	p, err := sc.prepare(with, " SELECT ", table.rowID, " FROM ", table.from, " WHERE ", condition)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.pruneBy(table, pruneBy); err != nil {
		return err
	}
	layout := layoutOf([]schema.Field{{Name: "row_id", Type: schema.Type{Kind: schema.Int64}}})
	return where.Blame(p.each(layout, func(b *batch.Batch) error { return visit(appendRowIDs(nil, &b.Columns[0])) }))
}
