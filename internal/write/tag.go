package write

import (
	"cmp"
	"context"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// Tag gives a version a name, which keeps it from vacuum.
type Tag struct {
	Name, Version string
	Force         bool // move a tag that names another version
}

// Run commits the operation. It makes no version, and the result has the one that is named.
func (op Tag) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	if op.Force { // a range between tags is gone once its start has moved past its end
		defer table.Lake.AwaitLookups()
	}
	return retag(ctx, table, options, op)
}

func (op Tag) plan(tx *meta.Tx, l *lake.Lake, entry meta.Table, record *meta.Commit) (func() error, error) {
	old, exists, err := tx.Tag(entry.ID, op.Name)
	if err == nil && !exists { // a tag of an earlier release may look like a relative time, and still moves
		err = lake.CheckTagName(op.Name)
	}
	if err != nil {
		return nil, err
	}
	c, err := lake.FindVersion(tx, entry, op.Version)
	if err != nil {
		return nil, err
	}
	record.Version, record.Rows, record.Unchanged = c.Version, c.Rows, exists && old.Version == c.Version
	if exists && !record.Unchanged && !op.Force {
		err = lake.Errorf(lake.ErrExists, "the tag %q names v%d of %s; move it with --force, or choose another name", op.Name, old.Version, entry.Name)
	}
	if exists && !record.Unchanged {
		err = cmp.Or(checkNotOfLake(tx, l, entry, old), err)
	}
	tag := meta.Tag{Name: op.Name, Version: c.Version, Time: record.Time, User: record.User, Message: record.Message}
	return func() error { return tx.PutTag(entry.ID, tag) }, err
}

// Untag removes a tag.
type Untag struct {
	Name string
}

// Run commits the operation. The result has the version that the tag named.
func (op Untag) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	defer table.Lake.AwaitLookups()
	return retag(ctx, table, options, op)
}

func (op Untag) plan(tx *meta.Tx, l *lake.Lake, entry meta.Table, record *meta.Commit) (func() error, error) {
	old, exists, err := tx.Tag(entry.ID, op.Name)
	if record.Version = old.Version; err == nil && !exists {
		err = lake.NotFound("%s has no tag %q; list its tags with: lakefs-mount tag %s",
			entry.Name, op.Name, shellescape.Quote(l.Address()+"/"+entry.Name))
	} else if err == nil {
		err = checkNotOfLake(tx, l, entry, old)
	}
	return func() error { return tx.DeleteTag(entry.ID, op.Name) }, err
}

// checkNotOfLake refuses to change a table's tag that a lake tag has set, as the two would then name different versions.
func checkNotOfLake(tx *meta.Tx, l *lake.Lake, entry meta.Table, tag meta.Tag) error {
	ofLake, found, err := tx.LakeTag(meta.Branch{ID: entry.Branch}, tag.Name)
	if found && ofLake.Time == tag.Time {
		return lake.Errorf(lake.ErrExists, "%q is a tag of the whole lake, so it is moved or deleted for all tables at once, with: lakefs-mount tag %s",
			tag.Name, shellescape.QuoteCommand([]string{l.Address(), tag.Name}))
	}
	return err
}

// Tagging is a Tag or an Untag.
type Tagging interface {
	// plan fills in the write's record, and returns the function that applies it.
	plan(tx *meta.Tx, l *lake.Lake, entry meta.Table, record *meta.Commit) (apply func() error, _ error)
}

// Retag sets or removes a tag in the finish of Commit. Afterwards the caller awaits the lake's lookups, unless the tag is new.
func (j *Joint) Retag(tx *meta.Tx, table *lake.Table, op Tagging, micros int64) error {
	entry, err := table.Entry(tx)
	if err != nil {
		return err
	}
	record := NewTxn(table, lake.OpTag, j.Options).newRecord()
	record.Time = micros
	apply, err := op.plan(tx, table.Lake, entry, &record)
	if err != nil || record.Unchanged {
		return err
	}
	return apply()
}

// retag runs a tag or an untag on the table's entry, once the write's conditions hold.
func retag(ctx context.Context, table *lake.Table, options Options, op Tagging) (Result, error) {
	txn := NewTxn(table, lake.OpTag, options)
	return relabeling{table.Lake, txn, "", false, func(tx *meta.Tx, record *meta.Commit) (func() error, error) {
		s, err := txn.Inspect(tx)
		if err != nil {
			return nil, err
		}
		return op.plan(tx, table.Lake, s.Entry, record)
	}}.run(ctx)
}
