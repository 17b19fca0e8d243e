package sql

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

func (r *run) create(ctx context.Context, s *sqltext.Create) (outcome Outcome, err error) {
	if outcome, isRepeat, err := r.resultUnderOldName(ctx, s.Table); isRepeat || err != nil {
		return outcome, err
	}
	if err := r.use(ctx, r.accessToWritten(), s.Table.Text); err != nil {
		return outcome, err
	}
	r.tableName, r.written, outcome.Table = s.Table, new(lake.Info), s.Table.Text
	run := write.Create{}.Run
	// If the table exists, the statement is a repeat or an error. The query is then not bound, as what it reads may be gone.
	if _, err := r.lake.Find(ctx, s.Table.Text); err != nil {
		if run, err = r.creator(ctx, s); err != nil {
			return outcome, err
		}
	}
	outcome.Result, err = run(ctx, r.lake.Lake, s.Table.Text, r.options)
	switch {
	case !errors.Is(err, lake.ErrExists):
		return outcome, explainInsert(err)
	case s.IfNotExists:
		return r.write(ctx, s.Table, func(table *read.Table) (write.Result, error) {
			info, err := table.Info(ctx)
			commit := lake.Commit{Version: info.Version, Time: info.Updated, Operation: "create", Rows: info.Rows}
			return write.Result{Commit: commit, Unchanged: true, DryRun: r.options.DryRun}, err
		})
	}
	return outcome, s.Table.At.Errorf("table %q %w; use INSERT or CREATE TABLE IF NOT EXISTS, or choose another name", s.Table.Text, lake.ErrExists)
}

// creator returns the Run of the operation that makes the table.
func (r *run) creator(ctx context.Context, s *sqltext.Create) (func(context.Context, *lake.Lake, string, write.Options) (write.Result, error), error) {
	if s.Clone != nil {
		op, err := r.cloneOf(ctx, *s.Clone)
		return op.Run, err
	}
	op, err := r.createOf(ctx, s)
	if err == nil && !s.Query.IsEmpty() {
		op.Inputs = r.inputOf(&sqltext.Insert{Query: s.Query})
	}
	return op.Run, err
}

func (r *run) cloneOf(ctx context.Context, source sqltext.TableRef) (op write.Clone, err error) {
	open := r.table
	if op.Version = lake.Latest; !source.Version.IsEmpty() || !source.Time.IsEmpty() {
		open = r.committedTable
		err = r.within(ctx, inOrder, func(sc *scope) (err error) {
			op.Version, _, err = sc.versionOf(source)
			return err
		})
	}
	if err != nil {
		return op, err
	}
	table, err := open(ctx, source.Table)
	if err == nil {
		op.From = table.Table
	}
	return op, err
}

func (r *run) createOf(ctx context.Context, s *sqltext.Create) (o write.Create, err error) {
	o = write.Create{Options: map[string]string{}}
	for _, property := range s.Properties {
		if _, err := parseAlteration(property); err != nil {
			return o, err
		}
		o.Options[property.Path[0].Text] = property.Value
	}
	if o.Schema.Fields, err = r.columnsOf(ctx, s, o.Options); err != nil {
		return o, err
	}
	if s.Precombine != nil && s.Key == nil {
		return o, s.Precombine[0].At.Errorf("PRECOMBINE decides between rows that have one key; give a PRIMARY KEY too")
	}
	for _, role := range []struct {
		names []sqltext.Name
		to    *[]string
	}{{s.Key, &o.Key}, {s.Precombine, &o.Precombine}, {s.PartitionBy, &o.PartitionBy}} {
		for _, name := range role.names {
			if _, err := findColumn(o.Schema.Fields, name); err != nil {
				return o, err
			}
			*role.to = append(*role.to, name.Text)
		}
	}
	return o, nil
}

// columnsOf returns the columns of a new table. With a query, a declared column gives its type to the query's column of the same name.
func (r *run) columnsOf(ctx context.Context, s *sqltext.Create, options map[string]string) (columns []schema.Field, err error) {
	var declared schema.Schema
	for _, c := range s.Columns {
		f, err := evolve.Path{c.Name.Text}.ParseField(c.Type)
		if err != nil {
			return nil, c.At.Blame(err)
		}
		declared.Fields = append(declared.Fields, f)
	}
	if declared.Fields != nil {
		err = declared.Validate()
	}
	if err != nil || s.Query.IsEmpty() {
		return declared.Fields, err
	}
	r.written = &lake.Info{Schema: declared, Options: options}
	err = r.within(ctx, inOrder, func(sc *scope) (err error) {
		columns, err = sc.resultColumns(s.Query)
		return err
	})
	for i := range columns {
		columns[i].Inferred = true // the table keeps this only for a precombine string
	}
	for i := 0; err == nil && i < len(s.Columns); i++ {
		var column int
		if column, err = findColumn(columns, s.Columns[i].Name); err == nil {
			columns[column] = declared.Fields[i]
		}
	}
	return columns, err
}

// resultColumns returns the columns of a query. If the query selects a whole file, they keep the file's own types, which DuckDB may lack.
func (sc *scope) resultColumns(query sqltext.Span) ([]schema.Field, error) {
	p, err := sc.prepare(query)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if call := query.WholeFile(); call != nil {
		if f := sc.files[call.At.String()]; f != nil && !f.changesColumns() && !f.countsFromZero && !f.hasName {
			return named(f.layout.Schema.Fields), nil
		}
	}
	columns, err := p.TableColumns(sc.ctx)
	return sc.markUntyped(named(columns)), err
}
