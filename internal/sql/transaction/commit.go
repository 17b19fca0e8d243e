package transaction

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// Repeated returns the result of an earlier commit with the options' transaction id, or nil if there is none.
func (t *Transaction) Repeated(ctx context.Context, options write.Options) (*write.JointResult, error) {
	result, isRepeat, err := write.NewJoint(t.real.Lake, lake.OpTransaction, options).Repeated(ctx)
	if !isRepeat {
		return nil, err
	}
	return &result, nil
}

// Commit gives each changed table one version with the net changes, all at one time. If something that the transaction
// depends on has changed, the error is lake.ErrConflict. Nothing but Close may follow.
func (t *Transaction) Commit(ctx context.Context, options write.Options) (write.JointResult, error) {
	c := &committer{Transaction: t, appended: map[string]int64{}, named: map[string]bool{}}
	op := merge.Apply{Base: merge.Snapshot{Lake: t.real.Lake}, Source: merge.Snapshot{Lake: t.Tree.Lake}, Operation: lake.OpTransaction, Accept: c.accept}
	if err := t.Tree.View(ctx, func(tx *meta.Tx) error { return c.findChanges(tx, &op) }); err != nil {
		return write.JointResult{}, err
	}
	if len(op.Base.Point.Tables)+len(op.Source.Point.Tables) > 0 {
		locked, unlock, err := t.LockTables(ctx)
		if err != nil {
			return write.JointResult{}, err
		}
		defer unlock()
		ctx, op.Check = locked, t.check
		if err := t.attached.check(ctx); err != nil {
			return write.JointResult{}, err
		}
	} else if options.TxnID == "" { // an id must be recorded all the same, or a later run might find something to change
		now, err := t.real.Now(ctx)
		return write.JointResult{Operation: lake.OpTransaction, Time: lake.Timestamp{Time: now.UTC()}, Tables: []write.TableResult{}, Unchanged: true, DryRun: t.isDryRun}, err
	}
	target := t.real.Lake
	if t.isDryRun { // only the private lake reads the objects of its dry run
		target = t.private.Lake
	}
	result, err := op.Run(ctx, target, options)
	if err == nil && !result.Repeated || errors.Is(err, lake.ErrOutcomeUnknown) {
		t.isNamed = func(object string) bool { return c.named[object] }
	} else if err != nil {
		err = c.explain(ctx, err)
	}
	return result, err
}

// LockTables takes the write locks of the tables that the transaction depends on, as lake.HoldTables does. A dry run needs none.
func (t *Transaction) LockTables(ctx context.Context) (_ context.Context, unlock func(), _ error) {
	if t.isDryRun {
		return ctx, func() {}, nil
	}
	return t.real.HoldTables(ctx, t.TableIDs())
}

// committer is one attempt to commit.
type committer struct {
	*Transaction
	appended map[string]int64 // by origin, the new rows of each table whose rows the transaction has not read
	named    map[string]bool  // the objects that the commit names
}

// findChanges gives a merge the tables that the transaction has created, changed, renamed or dropped.
func (c *committer) findChanges(tx *meta.Tx, op *merge.Apply) error {
	at := func(t meta.Table) meta.TableAt {
		return meta.TableAt{Origin: t.Origin, ID: t.ID, Name: t.Name, Version: t.Head}
	}
	tables, err := tx.Tables()
	if err != nil {
		return err
	}
	private, privateErr := tx.Branch()
	target, err := tx.On(c.real.Branch).Branch()
	if err = cmp.Or(privateErr, err); err != nil {
		return err
	}
	op.Source.Point.Branch, op.Base.Point.Branch = private.ID, target.ID
	changed := maps.Clone(c.forks)
	for _, table := range tables {
		u, isFork := c.forks[table.ID]
		if isFork && at(table) == at(u.fork) {
			delete(changed, table.ID)
			continue
		}
		op.Source.Point.Tables = append(op.Source.Point.Tables, at(table))
		if isFork && u.access == Append {
			before, beforeErr := tx.Commit(table, u.fork.Head)
			after, err := tx.Commit(table, table.Head)
			if err := cmp.Or(beforeErr, err); err != nil {
				return err
			}
			c.appended[table.Origin] = after.Rows - before.Rows
		}
	}
	for _, u := range changed {
		op.Base.Point.Tables = append(op.Base.Point.Tables, at(u.table))
	}
	return nil
}

// accept sees the effect on a table before it is committed. A merge lets equal rows, or the newer of two, share a key, but an INSERT must not.
func (c *committer) accept(table meta.Table, e write.Effect) error {
	if rows, isAppend := c.appended[table.Origin]; isAppend && e.Inserted != rows {
		return keyConflict(table.Name)
	}
	maps.Copy(c.named, e.Objects())
	for _, run := range e.Runs {
		c.named[run.Object] = true
	}
	return nil
}

func keyConflict(table string) error {
	return conflict("another write has touched a key that was inserted into %s", table)
}

// explain words the failure of the merge for a transaction. The merge may have stumbled over a change before its check has found it.
func (c *committer) explain(ctx context.Context, failure error) error {
	if err := c.real.View(ctx, c.check); errors.Is(err, lake.ErrConflict) || errors.Is(err, lake.ErrNotNewest) {
		return err
	}
	if conflicts, is := errors.AsType[*merge.ConflictError](failure); is {
		if first := conflicts.First[0]; first.Key != nil {
			return keyConflict(first.Table)
		}
		return conflict("%s has had a conflicting change", conflicts.First[0].Table)
	}
	return failure
}
