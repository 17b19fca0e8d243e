package sqlrun

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/evolve"
	"lakefs-mount/internal/sqltext"
	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

func (r *run) create(ctx context.Context, s *sqltext.Create) (outcome Outcome, err error) {
	r.target, outcome.Table = s.Table, s.Table.Text
	var inputs []versions.Input
	options := versions.CreateOptions{WriteOptions: r.options}
	// If the table is there, this is a repeat or an error, and what the query reads may be gone.
	if _, err := r.lake.Find(ctx, s.Table.Text); err != nil {
		if options, err = r.createOptions(ctx, s); err != nil {
			return outcome, err
		}
		if !s.Query.IsEmpty() {
			inputs = r.inputOf(&sqltext.Insert{Query: s.Query})
		}
	}
	outcome.Result, err = r.lake.Create(ctx, s.Table.Text, inputs, options)
	switch {
	case !errors.Is(err, versions.ErrExists):
		return outcome, explainInsert(err)
	case s.IfNotExists:
		return r.keepExisting(ctx, s.Table)
	}
	return outcome, s.Table.At.Errorf("table %q %w; use INSERT or CREATE TABLE IF NOT EXISTS, or choose another name", s.Table.Text, versions.ErrExists)
}

func (r *run) keepExisting(ctx context.Context, name sqltext.Name) (Outcome, error) {
	return r.write(ctx, name, func(table *versions.Table) (versions.Result, error) {
		info, err := table.Info(ctx)
		commit := versions.Commit{Version: info.Version, Time: info.Updated, Operation: "create", Rows: info.Rows}
		return versions.Result{Commit: commit, Unchanged: true, DryRun: r.options.DryRun}, err
	})
}

func (r *run) createOptions(ctx context.Context, s *sqltext.Create) (o versions.CreateOptions, err error) {
	o = versions.CreateOptions{WriteOptions: r.options, Options: map[string]string{}}
	if o.Schema.Fields, err = r.columnsOf(ctx, s); err != nil {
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
	for _, property := range s.Properties {
		if _, err := parseAlteration(sqltext.Change{Kind: sqltext.SetProperty, Property: property}); err != nil {
			return o, err
		}
		o.Options[property.Name.Text] = property.Value
	}
	return o, nil
}

// columnsOf returns those of a new table. With a query, the declared ones give their types to its columns of the same names.
func (r *run) columnsOf(ctx context.Context, s *sqltext.Create) (columns []schema.Field, err error) {
	if !s.Query.IsEmpty() {
		err = r.within(ctx, inOrder, func(sc *scope) error {
			p, err := sc.prepare(s.Query)
			if err == nil {
				columns = named(p.Columns())
				p.Close()
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var declared []schema.Field
	for _, c := range s.Columns {
		name := c.Path[0]
		f, err := evolve.Path{name.Text}.ParseField(c.Type)
		if err != nil {
			return nil, c.At.Blame(err)
		}
		if declared = append(declared, f); s.Query.IsEmpty() {
			continue
		}
		column, err := findColumn(columns, name)
		if err != nil {
			return nil, err
		}
		columns[column] = f
	}
	if s.Query.IsEmpty() {
		columns = slices.Clone(declared)
	}
	if declared != nil {
		err = schema.Schema{Fields: declared}.Validate()
	}
	return columns, err
}
