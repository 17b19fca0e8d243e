package sqlrun

import (
	"context"
	"errors"

	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/versions"
)

func (r *run) alter(ctx context.Context, s *sqltext.Alter) (Outcome, error) {
	return r.write(ctx, s.Table, func(table *versions.Table) (result versions.Result, err error) {
		alterations := make([]versions.Alteration, len(s.Changes))
		for i, change := range s.Changes {
			if alterations[i], err = parseAlteration(change); err != nil {
				return result, err
			}
		}
		result, err = table.Alter(ctx, alterations, r.options)
		return result, explainAlteration(err, s.Changes...)
	})
}

func parseAlteration(c sqltext.Change) (versions.Alteration, error) {
	a, err := versions.ParseAlteration(alterationOf(c))
	return a, explainAlteration(err, c)
}

func alterationOf(c sqltext.Change) (kind versions.AlterKind, text string) {
	var path evolve.Path
	for _, name := range c.Path {
		path = append(path, name.Text)
	}
	switch c.Kind {
	case sqltext.AddColumn:
		return versions.AlterAdd, path.String() + " " + c.Type
	case sqltext.DropColumn:
		return versions.AlterDrop, path.String()
	case sqltext.RenameColumn:
		return versions.AlterRename, path.String() + "=" + evolve.Path{c.NewName.Text}.String()
	case sqltext.SetType:
		return versions.AlterType, path.String() + "=" + c.Type
	case sqltext.SetNotNull:
		return versions.AlterType, path.String() + "=not null"
	case sqltext.DropNotNull:
		return versions.AlterType, path.String() + "=null"
	}
	return versions.AlterSet, c.Property.Name.Text + "=" + c.Property.Value
}

// explainAlteration points at the change that is at fault, in place of naming a flag.
func explainAlteration(err error, changes ...sqltext.Change) error {
	fault, isOfOne := errors.AsType[*versions.AlterationError](err)
	for i := len(changes) - 1; i >= 0 && isOfOne; i-- {
		switch kind, text := alterationOf(changes[i]); {
		case kind != fault.Kind || text != fault.Text:
		case kind == versions.AlterSet:
			return changes[i].Property.Name.At.Blame(fault.Err)
		default:
			return changes[i].Path[0].At.Blame(fault.Err)
		}
	}
	return err
}

func (r *run) drop(ctx context.Context, s *sqltext.Drop) (Outcome, error) {
	result, err := r.lake.Drop(ctx, s.Table.Text, versions.DropOptions{WriteOptions: r.options, IfExists: s.IfExists})
	if errors.Is(err, versions.ErrNotFound) {
		err = s.Table.At.Blame(r.noTable(s.Table.Text))
	}
	return Outcome{s.Table.Text, result}, err
}

func (r *run) rename(ctx context.Context, s *sqltext.Rename) (Outcome, error) {
	result, err := r.lake.Rename(ctx, s.Table.Text, s.NewName.Text, r.options)
	switch {
	case errors.Is(err, versions.ErrNotFound):
		err = s.Table.At.Blame(r.noTable(s.Table.Text))
	case errors.Is(err, versions.ErrExists):
		err = s.NewName.At.Blame(err)
	}
	return Outcome{s.Table.Text, result}, err
}
