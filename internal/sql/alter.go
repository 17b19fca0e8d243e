package sql

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
)

func (r *run) alter(ctx context.Context, s *sqltext.Alter) (Outcome, error) {
	return r.write(ctx, s.Table, func(table *read.Table) (result write.Result, err error) {
		alterations := make([]write.Alteration, len(s.Changes))
		for i, change := range s.Changes {
			if alterations[i], err = parseAlteration(change); err != nil {
				return result, err
			}
		}
		result, err = write.Alter{Alterations: alterations}.Run(ctx, table.Table, r.options)
		return result, explainAlteration(err, s.Changes...)
	})
}

func parseAlteration(c sqltext.Change) (write.Alteration, error) {
	a, err := write.ParseAlteration(alterationOf(c))
	return a, explainAlteration(err, c)
}

func alterationOf(c sqltext.Change) (kind write.AlterKind, text string) {
	var path evolve.Path
	for _, name := range c.Path {
		path = append(path, name.Text)
	}
	switch c.Kind {
	case sqltext.AddColumn:
		return write.AlterAdd, path.String() + " " + c.Type
	case sqltext.DropColumn:
		return write.AlterDrop, path.String()
	case sqltext.RenameColumn:
		return write.AlterRename, path.String() + "=" + evolve.Path{c.NewName.Text}.String()
	case sqltext.SetType:
		return write.AlterType, path.String() + "=" + c.Type
	case sqltext.SetNotNull:
		return write.AlterType, path.String() + "=not null"
	case sqltext.DropNotNull:
		return write.AlterType, path.String() + "=null"
	}
	return write.AlterSet, c.Property.Name.Text + "=" + c.Property.Value
}

// explainAlteration makes an error point at the clause that caused it, instead of naming a command-line flag.
func explainAlteration(err error, changes ...sqltext.Change) error {
	fault, isOfOne := errors.AsType[*write.AlterationError](err)
	for i := len(changes) - 1; i >= 0 && isOfOne; i-- {
		switch kind, text := alterationOf(changes[i]); {
		case kind != fault.Kind || text != fault.Text:
		case kind == write.AlterSet:
			return changes[i].Property.Name.At.Blame(fault.Err)
		default:
			return changes[i].Path[0].At.Blame(fault.Err)
		}
	}
	return err
}

func (r *run) drop(ctx context.Context, s *sqltext.Drop) (Outcome, error) {
	result, err := write.Drop{IfExists: s.IfExists}.Run(ctx, r.lake.Lake, s.Table.Text, r.options)
	if errors.Is(err, lake.ErrNotFound) {
		err = s.Table.At.Blame(r.noTable(s.Table.Text))
	}
	return Outcome{s.Table.Text, result}, err
}

func (r *run) rename(ctx context.Context, s *sqltext.Rename) (Outcome, error) {
	result, err := write.Rename{To: s.NewName.Text}.Run(ctx, r.lake, s.Table.Text, r.options)
	switch {
	case errors.Is(err, lake.ErrNotFound):
		err = s.Table.At.Blame(r.noTable(s.Table.Text))
	case errors.Is(err, lake.ErrExists):
		err = s.NewName.At.Blame(err)
	}
	return Outcome{s.Table.Text, result}, err
}
