package transaction

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func conflict(format string, args ...any) error {
	return lake.Errorf(lake.ErrConflict, format+" since the transaction began, so it committed nothing; run it again", args...)
}

// check fails unless the real branch still has all that the transaction depends on.
func (t *Transaction) check(tx *meta.Tx) error {
	var first error
	for _, name := range slices.Sorted(maps.Keys(t.uses)) {
		if err := t.uses[name].check(tx); errors.Is(err, lake.ErrConflict) { // a failed --if-version goes before it
			first = cmp.Or(first, err)
		} else if err != nil {
			return err
		}
	}
	if first != nil || !t.usesAll {
		return first
	}
	tables, err := tx.Tables()
	for _, table := range tables {
		if _, wasThere := t.snapshot[schema.Fold(table.Name)]; !wasThere {
			return conflict("the table %s has been created", table.Name)
		}
	}
	return err
}

func (u *use) check(tx *meta.Tx) error {
	was := u.table
	if u.access == Mention {
		return nil
	}
	now, exists, err := tx.Table(u.name)
	switch {
	case err != nil || !exists && was.ID == "":
		return err
	case was.ID == "":
		return conflict("the table %s has been created", now.Name)
	case now.ID != was.ID || now.Name != was.Name:
		return conflict("the table %s has been dropped or renamed", was.Name)
	case u.isPinned && now.Head != was.Head:
		return lake.NotNewest(now.Name, now.Head, was.Head)
	case now.Purges != was.Purges:
		return u.purgedError()
	case now.Head == was.Head:
		return nil
	case u.access == Append:
		return checkDefinition(tx, was, now)
	}
	for version := was.Head + 1; version <= now.Head; version++ {
		if c, err := tx.Commit(now, version); err != nil {
			return err
		} else if c.Operation != lake.OpCompact {
			return conflict("%s has changed, in v%d (%s),", now.Name, version, c.Operation)
		}
	}
	return nil
}

// checkDefinition fails if rows that were read for one version of a table might be read differently for a later one.
func checkDefinition(tx *meta.Tx, was, now meta.Table) error {
	_, before, beforeErr := lake.Newest(tx, was)
	_, after, err := lake.Newest(tx, now)
	if err = cmp.Or(beforeErr, err); err != nil || write.SameColumns(before.Schema, after.Schema) && maps.Equal(before.Options, after.Options) {
		return err
	}
	return conflict("the columns or the options of %s have changed", now.Name)
}

// HasWrittenSince reports whether a transaction has committed to any of some tables after the Head of its entry. An INSERT outside
// a transaction that has read those versions must then read again, as the transaction may have relied on the absence of its rows.
func HasWrittenSince(ctx context.Context, l *lake.Lake, tables []meta.Table) (found bool, _ error) {
	for _, was := range tables {
		db, err := l.Readable(ctx)
		if err == nil {
			err = db.Walk(was).Commits(ctx, manifest.Span{First: was.Head + 1, Last: manifest.Forever}, func(c meta.Commit) error {
				found = found || c.Operation == lake.OpTransaction
				return nil
			})
		}
		if found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (u *use) purgedError() error { return conflict("a purge has erased rows of %s", u.name) }
