package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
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
		columns := intervalsAsText(named(p.Columns()))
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
		p, err := sc.prepare(s.Text)
		if err != nil {
			return err
		}
		defer p.Close()
		var lines []string
		err = p.each(layoutOf(p.Columns()), func(b *batch.Batch) error {
			drawings := &b.Columns[len(b.Columns)-1]
			for i := range drawings.Values() {
				lines = append(lines, strings.FieldsFunc(string(drawings.Value(i)), func(r rune) bool { return r == '\n' })...)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return r.printRows("plan string", rowsOf(lines, func(line string) []string { return []string{line} }))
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

// intervalsAsText changes durations to strings for printing, since an interval with months is not a duration.
func intervalsAsText(fields []schema.Field) []schema.Field {
	for i := range fields {
		if fields[i].Type.Kind == schema.Duration {
			fields[i].Type = schema.Type{Kind: schema.String}
		}
		intervalsAsText(fields[i].Type.Fields)
	}
	return fields
}
