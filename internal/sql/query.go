package sql

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

func (r *run) query(ctx context.Context, s *sqltext.Query) error {
	return r.within(ctx, inOrder, func(sc *scope) error {
		p, err := sc.prepare(s.Text)
		if err != nil {
			return err
		}
		defer p.Close()
		columns := convert.MapFields(named(p.Columns()), func(_ int, f *schema.Field) {
			if f.Type.Kind == schema.Duration { // it is printed as text, since an interval with months is not a duration
				f.Type = schema.Type{Kind: schema.String}
			}
		})
		if err := (schema.Schema{Fields: columns}).Validate(); err != nil {
			return err
		}
		layout := layoutOf(columns)
		printer := r.printWhenTyped(ctx, layout)
		if err := p.each(layout, printer.Write); err != nil {
			return err
		}
		return printer.Close()
	})
}

// explain prints each line of DuckDB's drawing of the plan as a row.
func (r *run) explain(ctx context.Context, s *sqltext.Explain) error {
	return r.within(ctx, inOrder, func(sc *scope) error {
		var lines []string
		err := sc.execute(func(b *batch.Batch) error {
			drawings := &b.Columns[len(b.Columns)-1]
			for i := range drawings.Values() {
				lines = append(lines, strings.FieldsFunc(string(drawings.Value(i)), func(r rune) bool { return r == '\n' })...)
			}
			return nil
		}, s.Text)
		if err != nil {
			return err
		}
		return r.printRows("plan string", rowsOf(lines, func(line string) []any { return []any{line} }))
	})
}

// named returns a copy of some fields in which each has a unique name: a second id becomes id_1.
func named(fields []schema.Field) []schema.Field {
	given, used := schema.Schema{Fields: fields}.Index(), map[string]int{}
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		base := cmp.Or(f.Name, fmt.Sprint("v", i+1))
		for name := base; ; used[schema.Fold(base)]++ {
			if count := used[schema.Fold(base)]; count > 0 {
				name = fmt.Sprint(base, "_", count)
			}
			if used[schema.Fold(name)] == 0 && (name == f.Name || given.Find(name) < 0) {
				f.Name, used[schema.Fold(name)] = name, 1
				break
			}
		}
		f.Type.Fields = named(f.Type.Fields)
	}
	return fields
}

// printRows prints a result that does not come from a query. columns is a schema as text. Each cell is parsed from
// its printed form, and the empty text is null. The first error among the rows ends the result unfinished.
func (r *run) printRows(columns string, rows iter.Seq2[[]any, error]) error {
	s, err := schema.Parse(columns)
	if err != nil {
		return err
	}
	layout := batch.NewLayout(s)
	printer, row := r.print(layout), layout.NewBatch()
	for cells, err := range rows {
		if err != nil {
			return err
		}
		row.Reset()
		for i, cell := range cells {
			c, text := &row.Columns[i], fmt.Sprint(cell)
			if text == "" {
				c.AppendEntry(0, 0)
				continue
			}
			value, err := scalar.Parse(nil, &layout.Leaves[i].Field.Type, []byte(text))
			if err != nil {
				return err
			}
			c.AppendEntry(0, c.MaxDef)
			c.AppendValue(value)
		}
		row.Rows = 1
		if err := printer.Write(row); err != nil {
			return err
		}
	}
	return printer.Close()
}

// rowsOf returns a row for each item, for printRows.
func rowsOf[T any](items []T, cells func(T) []any) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for _, item := range items {
			if !yield(cells(item), nil) {
				return
			}
		}
	}
}

func (r *run) showTables(ctx context.Context) error {
	if err := r.checkIsLake(); err != nil {
		return err
	}
	list := r.lake.Tables
	if r.txn != nil {
		list = r.txn.Tables
	}
	tables, err := list(ctx)
	if err != nil {
		return err
	}
	return r.printRows("name string, version int64, rows int64, updated timestamptz", rowsOf(tables, func(t lake.Info) []any {
		if t.Version < 0 { // the open transaction has created the table
			return []any{t.Name, "", t.Rows, ""}
		}
		return []any{t.Name, t.Version, t.Rows, t.Updated.String()}
	}))
}

func (r *run) describe(ctx context.Context, s *sqltext.Describe) error {
	table, err := r.table(ctx, s.Table)
	if err != nil {
		return err
	}
	info, err := table.Info(ctx)
	columns := info.Schema
	if err == nil && s.AsOf != nil {
		err = r.within(ctx, inOrder, func(sc *scope) error {
			rows, err := sc.version(*s.AsOf)
			if err == nil {
				columns = rows.Schema()
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	const header = "column_name string, column_type string, nullable bool, key bool, precombine bool, partition bool"
	return r.printRows(header, rowsOf(columns.Fields, func(f schema.Field) []any {
		isAmong := func(names []string) bool { // by id, as the column may have been renamed since
			return slices.ContainsFunc(names, func(name string) bool { return info.Schema.Fields[info.Schema.Find(name)].ID == f.ID })
		}
		return []any{f.Name, f.Type.String(), !f.Required && !isAmong(info.Key), isAmong(info.Key), isAmong(info.Precombine), isAmong(info.PartitionBy)}
	}))
}

func (r *run) history(ctx context.Context, s *sqltext.History) error {
	table, err := r.committedTable(ctx, s.Table)
	if err != nil {
		return err
	}
	left, err := strconv.ParseUint(s.Limit.String(), 10, 64)
	if err != nil && !s.Limit.IsEmpty() {
		return s.Limit.Errorf("expected a number")
	}
	const header = "version int64, time timestamptz, operation string, inserted int64, updated int64, deleted int64, rows int64, " +
		"user string, message string, txn_id string, predicate string"
	return r.printRows(header, func(yield func([]any, error) bool) {
		for c, err := range table.History(ctx) {
			cells := []any{c.Version, c.Time.String(), c.Operation, c.Inserted, c.Updated, c.Deleted, c.Rows, c.User, c.Message, c.TxnID, c.Predicate}
			if left == 0 && !s.Limit.IsEmpty() || !yield(cells, err) {
				return
			}
			left--
		}
	})
}
