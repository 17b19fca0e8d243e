package sql

import (
	"context"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/schema"
)

// Change is a write by predicate whose SQL comes in pieces, from a command's flags. Each piece is parsed alone, so
// it cannot reach into another.
type Change struct {
	where sqltext.Span
	sets  []sqltext.Set
	text  []sqltext.Span
}

// Where sets the condition. Without one, a change applies to all rows.
func (c *Change) Where(fragment *sqltext.Fragment) (err error) {
	c.where, err = sqltext.ParseExpression(fragment)
	c.text = append(c.text, c.where)
	return err
}

// Set adds assignments, as in "a = 1, b = a + 1".
func (c *Change) Set(fragment *sqltext.Fragment) error {
	sets, all, err := sqltext.ParseSets(fragment)
	c.sets, c.text = append(c.sets, sets...), append(c.text, all)
	return err
}

func (s *Session) start(table *read.Table, c *Change, options write.Options) *run {
	return &run{Session: s, options: options, tableName: sqltext.Name{Text: table.Name}, text: c.text}
}

// Update makes the assignments in the rows that meet the condition.
func (s *Session) Update(ctx context.Context, table *read.Table, c *Change, options write.Options) (write.Result, error) {
	r := s.start(table, c, options)
	return r.editTable(ctx, table, sqltext.Update(r.tableName, c.sets, c.where))
}

// Delete removes the rows that meet the condition.
func (s *Session) Delete(ctx context.Context, table *read.Table, c *Change, soft bool, options write.Options) (write.Result, error) {
	r := s.start(table, c, options)
	statement := sqltext.Delete(r.tableName, c.where)
	if soft {
		statement.Clauses[0].Action = sqltext.SoftDeletes
	}
	return r.editTable(ctx, table, statement)
}

// Overwrite replaces the rows that meet the condition with those of the inputs.
func (s *Session) Overwrite(ctx context.Context, table *read.Table, op write.Overwrite, c *Change, options write.Options) (write.Result, error) {
	r := s.start(table, c, options)
	r.options.Progress = nil // progress counts the inputs, and not the scan
	op.Where = new(r.predicate(sqltext.Span{}, c.where))
	return op.Run(ctx, table.Table, options)
}

// Purge erases the rows of all history that meet the condition.
func (s *Session) Purge(ctx context.Context, table *read.Table, c *Change, options write.Options) (write.Result, error) {
	r := s.start(table, c, options)
	r.options.Progress = nil // progress counts the rewritten files, and not the scan
	return purge.Purge{Where: new(r.predicate(sqltext.Span{}, c.where))}.Run(ctx, table.Table, options)
}

func (r *run) predicate(with, where sqltext.Span) edit.Predicate {
	layout := layoutOf([]schema.Field{{Name: "row_id", Type: schema.Type{Kind: schema.Int64}}})
	choose := func(ctx context.Context, rows view.Relation, others bool, visit func([]view.RowID) error) error {
		return r.within(ctx, inAnyOrder, func(sc *scope) error {
			table, err := sc.withRowIDs(rows, r.tableName.Text, where)
			if err != nil {
				return err
			}
			condition, pruningQueries := []any{"(", where, ")"}, table.pruningQueries(where)
			if others {
				condition, pruningQueries = append(condition, " IS NOT TRUE"), nil
			}
			p, err := sc.prepare(with, " SELECT ", table.rowID, " FROM ", table.from, " WHERE ", condition)
			if err != nil {
				return err
			}
			defer p.Close()
			if err := p.addPruningQueries(pruningQueries); err != nil {
				return err
			}
			return where.Blame(p.each(layout, func(b *batch.Batch) error { return visit(appendRowIDs(nil, &b.Columns[0])) }))
		})
	}
	return edit.Predicate{Text: where.String(), Literals: where.Literals(), IsLookup: where.IsLookup(), Select: choose}
}
