package sql

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/sql/transaction"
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

// alterationOf spells a change as the alter command's flag does.
func alterationOf(c sqltext.Change) (write.AlterKind, string) {
	var path evolve.Path
	for _, name := range c.Path {
		path = append(path, name.Text)
	}
	kind := write.AlterKind(c.Kind)
	switch kind {
	case write.AlterAdd:
		return kind, path.String() + " " + c.Value
	case write.AlterDrop:
		return kind, path.String()
	case write.AlterRename:
		return kind, path.String() + "=" + evolve.Path{c.Value}.String()
	case write.AlterType:
		return kind, path.String() + "=" + c.Value
	}
	return kind, path[0] + "=" + c.Value
}

// explainAlteration makes an error point at the clause that caused it, instead of naming a command-line flag.
func explainAlteration(err error, changes ...sqltext.Change) error {
	fault, isAlterationError := errors.AsType[*write.AlterationError](err)
	if !isAlterationError {
		return err
	}
	for _, c := range slices.Backward(changes) {
		if kind, text := alterationOf(c); kind == fault.Kind && text == fault.Text {
			return c.Path[0].At.Blame(fault.Err)
		}
	}
	return err
}

func (r *run) drop(ctx context.Context, s *sqltext.Drop) (Outcome, error) {
	if err := r.use(ctx, transaction.Read, s.Table.Text); err != nil {
		return Outcome{}, err
	}
	result, err := write.Drop{IfExists: s.IfExists}.Run(ctx, r.lake.Lake, s.Table.Text, r.options)
	return Outcome{Table: s.Table.Text, Result: result}, r.explainMissing(s.Table, err)
}

func (r *run) rename(ctx context.Context, s *sqltext.Rename) (Outcome, error) {
	if err := r.use(ctx, transaction.Read, s.Table.Text, s.NewName.Text); err != nil {
		return Outcome{}, err
	}
	result, err := write.Rename{To: s.NewName.Text}.Run(ctx, r.lake, s.Table.Text, r.options)
	if errors.Is(err, lake.ErrExists) {
		err = s.NewName.At.Blame(err)
	}
	return Outcome{Table: s.Table.Text, Result: result}, r.explainMissing(s.Table, err)
}
