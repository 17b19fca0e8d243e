package sql

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

func (r *run) undrop(ctx context.Context, s *sqltext.Undrop) (Outcome, error) {
	result, err := write.Undrop{}.Run(ctx, r.lake, s.Table.Text, r.options)
	return Outcome{Table: s.Table.Text, Result: result}, s.Table.At.Blame(err)
}

func (r *run) optimize(ctx context.Context, s *sqltext.Optimize) (Outcome, error) {
	var op maintain.Compact
	for _, column := range s.SortBy {
		op.SortBy = append(op.SortBy, column.Text)
	}
	return r.write(ctx, s.Table, func(table *read.Table) (write.Result, error) { return op.Run(ctx, table.Table, r.options) })
}

func (r *run) restore(ctx context.Context, s *sqltext.Restore) (Outcome, error) {
	return r.write(ctx, s.Table, func(table *read.Table) (result write.Result, err error) {
		var version string
		var at sqltext.Span
		err = r.within(ctx, inOrder, func(sc *scope) (err error) {
			version, at, err = sc.versionOf(s.TableRef)
			return err
		})
		if err != nil {
			return result, err
		}
		if result, err = (restore.Restore{Version: version}).Run(ctx, table.Table, r.options); errors.Is(err, lake.ErrNotFound) {
			err = at.Blame(err)
		}
		return result, err
	})
}

// vacuum prints a row for each table. It has a column for the branch if it has covered any but main.
func (r *run) vacuum(ctx context.Context, s *sqltext.Vacuum) (err error) {
	options := maintain.VacuumOptions{DryRun: s.DryRun || r.options.DryRun, Notice: r.options.Notice}
	if s.Retain.Text != "" {
		retain, err := lake.ParseRetention(s.Retain.Text)
		if options.Retain = &retain; err != nil {
			return s.Retain.At.Errorf("expected a whole number of at most six digits")
		}
	}
	results, err := r.vacuumResults(ctx, s.Table, options)
	if err != nil {
		return err
	}
	if options.DryRun {
		r.notice("this is a dry run, so nothing was changed")
	}
	header := "name string, removed int64, kept int64, in_use int64, files int64, bytes int64"
	hasBranches := slices.ContainsFunc(results, func(t maintain.VacuumResult) bool { return t.Branch != "" })
	if hasBranches {
		header += ", branch string"
	}
	return r.printRows(header, rowsOf(results, func(t maintain.VacuumResult) []any {
		cells := []any{t.Table, t.Removed, t.Kept, t.InUse, t.Files, t.Bytes}
		if hasBranches && t.Table != "" {
			return append(cells, cmp.Or(t.Branch, meta.Main))
		} else if hasBranches { // the objects of no table
			return append(cells, "")
		}
		return cells
	}))
}

func (r *run) vacuumResults(ctx context.Context, name *sqltext.Name, options maintain.VacuumOptions) ([]maintain.VacuumResult, error) {
	if name == nil {
		return maintain.Vacuum(ctx, r.lake.Lake, options)
	}
	table, err := r.table(ctx, *name)
	if err != nil {
		return nil, err
	}
	result, err := maintain.VacuumTable(ctx, table.Table, options)
	return []maintain.VacuumResult{result}, err
}
