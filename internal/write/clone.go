package write

import (
	"context"
	"fmt"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Clone makes a new table whose v0 has the rows, the definition and the tombstones of a version of another. It shares that
// version's objects, and so joins its family, but has none of its history.
type Clone struct {
	From    *lake.Table
	Version string
	// KeepsOrigin makes the clone the same table as From on another branch, as when a merge brings a table along.
	KeepsOrigin bool
}

// Run commits version 0 of the table. From may be on any branch of the lake.
func (op Clone) Run(ctx context.Context, l *lake.Lake, name string, options Options) (Result, error) {
	if err := lake.CheckName(name, "table"); err != nil {
		return Result{}, err
	} else if from := op.From.Lake; !l.IsSame(from) {
		return Result{}, fmt.Errorf("a clone shares its source's files, so it must be in the same lake, %s; to copy the rows to another, "+
			"export them, and create a table from that file", from.Dir)
	}
	ctx = kv.Fenced(ctx)
	if !options.DryRun {
		unlock, err := l.SharedLock(ctx, lake.FamilyLock)
		if err != nil {
			return Result{}, err
		}
		defer unlock()
	}
	txn := NewCreateTxn(l.NewTable(name), 0, nil, options)
	txn.Record.Operation = lake.OpClone
	return op.RunIn(ctx, txn)
}

// RunIn is Run in a transaction that the caller has started with NewCreateTxn. The caller holds lake.FamilyLock.
func (op Clone) RunIn(ctx context.Context, txn *Txn) (Result, error) {
	source, err := meta.Query(ctx, op.From.Lake, op.From.Entry)
	if err != nil {
		return Result{}, err
	} else if source.Attachment != nil && !op.KeepsOrigin {
		return Result{}, lake.Errorf(lake.ErrAttached, "%s is attached to %s, so the lake has no files of it to share; "+
			"attach that again under the new name, or copy it with: lakefs-mount import", source.Name, source.Attachment.Path)
	}
	if txn.newEntry.StorageID = source.StorageID; op.KeepsOrigin {
		txn.newEntry.Origin = source.Origin
	}
	return txn.Run(ctx, func(ctx context.Context) (Result, error) {
		v, err := LeaseVersion(ctx, op.From, op.Version)
		if err != nil {
			return Result{}, err
		} else if txn.Record.Operation == lake.OpClone {
			txn.Record.Sources = []string{fmt.Sprintf("%s/%s/v%d", op.From.Lake.Address(), v.Entry.Name, v.Commit.Version)}
		}
		return txn.Commit(ctx, NoFiles, func(h Head) (Effect, error) { return v.cloneEffect(ctx, txn, h) })
	})
}

// cloneEffect returns the effect that makes the version the v0 of a new table. Nothing in it may keep a version number of the source.
func (v *Version) cloneEffect(ctx context.Context, txn *Txn, h Head) (Effect, error) {
	// The index may still name files that the source has lost, so their numbers stay taken.
	e := Effect{Touches: true, Inserted: v.Commit.Rows, LastSeq: v.Entry.LastSeq, Definition: v.Definition}
	d := &e.Definition
	d.Conversions, d.DigestsFrom, d.OlderRuns = nil, 0, nil // a conversion has revised every file of its version
	for _, f := range manifest.Files(v.Files) {
		if f.Written < v.Definition.DigestsFrom {
			d.DigestsFrom = 1
		}
		f.Written, f.Time, f.Revised, f.Lineage = 0, 0, 0, nil
		e.Added, e.Changes = append(e.Added, f), append(e.Changes, manifest.Whole(f, manifest.Insert))
	}
	if txn.Options.DryRun {
		return e, nil
	}
	stacked := slices.DeleteFunc(slices.Clone(v.Runs), func(r meta.StackedRun) bool { return r.Entries == 0 })
	for i := range stacked {
		if len(d.Precombine) > 0 { // only such a table has tombstones
			stacked[i].IndexRun = stacked[i].ForClone(v.Entry.TombstonesFrom)
		}
	}
	runs := RunsIn(v.Definition, stacked)
	if HasSalvaged(v.Runs) {
		runs, err := txn.RebuildIndex(ctx, v.Definition, v.Files, runs)
		if err == nil {
			err = txn.Persist(ctx, h, &e, runs)
		}
		return e, err
	}
	for _, older := range v.Definition.OlderRuns { // Persist numbers the runs from 1
		if at := slices.IndexFunc(stacked, func(r meta.StackedRun) bool { return r.Number <= older.LastRun }); at >= 0 {
			d.OlderRuns = append(d.OlderRuns, meta.OlderRuns{LastRun: int64(len(stacked) - at), Columns: older.Columns})
		}
	}
	err := txn.Persist(ctx, h, &e, runs)
	return e, err
}
