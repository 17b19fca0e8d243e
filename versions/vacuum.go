package versions

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"lakefs-mount/internal/inventory"
	"lakefs-mount/internal/spans"
	"lakefs-mount/meta"
)

// VacuumOptions are the options of Table.Vacuum and Lake.Vacuum.
type VacuumOptions struct {
	// Retain keeps the versions that have been the newest at some moment since this long ago, and the tables
	// that have been dropped since then. If it is nil, each table's option "retain" tells, or else DefaultRetention.
	Retain *time.Duration
	// DryRun returns the results, but changes nothing.
	DryRun bool
	Notice func(text string) // may be nil
}

// VacuumResult is what vacuum did to one table.
type VacuumResult struct {
	Table   string `json:"table"` // empty for the files of creates that never committed
	Dropped bool   `json:"dropped,omitempty"`
	// Removed and Kept count versions.
	Removed int64 `json:"removed"`
	Kept    int64 `json:"kept"`
	// InUse is how many of the kept ones would have gone, but are being read.
	InUse  int64 `json:"in_use,omitempty"`
	Files  int   `json:"files"` // that were deleted
	Bytes  int64 `json:"bytes"`
	DryRun bool  `json:"dry_run,omitempty"`
}

// Vacuum removes the versions that are no longer retained, and deletes the files that no other version needs, among them
// those of writers that crashed. It spares the newest version, tagged ones and those that are being read. Writers go on meanwhile.
func (t *Table) Vacuum(ctx context.Context, options VacuumOptions) (result VacuumResult, err error) {
	err = t.lake.tend(ctx, options.DryRun, options.Notice, func(ctx context.Context, j *janitor) (err error) {
		result, err = j.vacuum(ctx, options.Retain, t.entry)
		return err
	})
	return result, err
}

// Vacuum vacuums every table, and frees the dropped ones that are no longer retained. After an error in one, it goes on with the others.
func (l *Lake) Vacuum(ctx context.Context, options VacuumOptions) (results []VacuumResult, err error) {
	err = l.tend(ctx, options.DryRun, options.Notice, func(ctx context.Context, j *janitor) error {
		var tables []meta.Table
		var dropped []meta.Dropped
		failures := j.db.View(ctx, func(tx *meta.Tx) (err error) {
			if tables, err = tx.Tables(); err == nil {
				dropped, err = tx.DroppedTables()
			}
			return err
		})
		if failures != nil {
			return failures
		}
		note := func(result VacuumResult, err error) {
			if err == nil && (result.Kept > 0 || result.Removed > 0 || result.Files > 0) {
				results = append(results, result)
			} else if !errors.Is(err, ErrNotFound) && !errors.Is(err, context.Canceled) { // it has been dropped, or brought back
				failures = errors.Join(failures, err)
			}
		}
		for _, entry := range tables {
			note(j.vacuum(ctx, options.Retain, l.tableOf(entry).entry))
		}
		for _, d := range dropped {
			note(j.vacuumDropped(ctx, options.Retain, d))
		}
		note(j.freeUnborn(ctx))
		return errors.Join(failures, ctx.Err())
	})
	return results, err
}

// cutoff returns the time before which a table's past is no longer retained.
func cutoff(tx *meta.Tx, entry meta.Table, retain *time.Duration) (time.Time, error) {
	_, d, err := newest(tx, entry)
	if retain == nil {
		if retain = new(DefaultRetention); err == nil && d.Options[retainOption] != "" {
			*retain, err = ParseRetention(d.Options[retainOption])
		}
	}
	if *retain < 0 {
		return time.Time{}, fmt.Errorf("the time to retain is %v; give one from 0 up", *retain)
	} else if *retain == 0 {
		return instant(meta.Forever), err // a commit's time may be ahead of the clock
	}
	return tx.Now().Add(-*retain), err
}

// vacuum takes what finds a table that has a name.
func (j *janitor) vacuum(ctx context.Context, retain *time.Duration, find func(*meta.Tx) (meta.Table, error)) (result VacuumResult, err error) {
	var table inventory.Table
	err = j.transact(ctx, func(tx *meta.Tx) error {
		entry, err := find(tx)
		if err == nil {
			table, err = inventory.Read(j.db, tx, entry)
		}
		if err == nil {
			result, err = j.expire(ctx, tx, &table, retain)
		}
		if err != nil || j.dryRun {
			return err
		}
		if table.Entry.Horizon > 0 {
			err = j.upgrade(formatTended)
		}
		// This is saved even if it is the same, in case an earlier vacuum's was visible but not durable.
		return errors.Join(err, tx.PutGaps(entry.ID, table.Gaps), tx.PutTable(table.Entry))
	})
	if err != nil {
		return result, err
	}
	j.hasRemoved = j.hasRemoved || result.Removed > 0
	freed, err := j.sweep(ctx, table.Entry, table.Gaps)
	result.Files, result.Bytes = freed.Files, freed.Bytes
	return result, err
}

// expire adds the versions that are no longer retained to a table's gaps.
func (j *janitor) expire(ctx context.Context, tx *meta.Tx, table *inventory.Table, retain *time.Duration) (VacuumResult, error) {
	result := VacuumResult{Table: table.Entry.Name, DryRun: j.dryRun}
	since, err := cutoff(tx, table.Entry, retain)
	if err != nil {
		return result, err
	}
	oldest, err := commitAt(tx, table.Entry, since)
	if err != nil && !errors.Is(err, ErrNotFound) { // then all are retained
		return result, err
	}
	tags, err := tx.Tags(table.Entry.ID)
	if err != nil {
		return result, err
	}
	leased, err := j.board.Taken(ctx, tx.Entries(), table.Entry.ID)
	if err != nil {
		return result, err
	}
	var tagged spans.Set
	for _, tag := range tags {
		tagged.Add(spans.Of(tag.Version))
	}
	for _, old := range table.Kept(spans.Span{Last: oldest.Version - 1}) {
		for _, untagged := range tagged.Missing(old) {
			gone := leased.Missing(untagged)
			table.Gaps.Add(gone...)
			result.Removed, result.InUse = result.Removed+gone.Count(), result.InUse+spans.Set{untagged}.Count()-gone.Count()
		}
	}
	table.Entry.Horizon, result.Kept = max(table.Entry.Horizon, oldest.Version), table.All().Count()
	return result, nil
}

// vacuumDropped frees all of a dropped table, or else leaves its versions alone.
func (j *janitor) vacuumDropped(ctx context.Context, retain *time.Duration, d meta.Dropped) (VacuumResult, error) {
	result := VacuumResult{Table: d.Name, Dropped: true, DryRun: j.dryRun}
	if d.Freed {
		return j.freeDropped(ctx, result, d.ID)
	}
	var table inventory.Table
	err := j.transact(ctx, func(tx *meta.Tx) (err error) {
		var found bool
		if d, found, err = tx.DroppedTable(d.ID); err == nil && !found {
			err = ErrNotFound
		}
		if err == nil {
			table, err = inventory.Read(j.db, tx, d.Table)
		}
		if err != nil {
			return err
		}
		since, err := cutoff(tx, d.Table, retain)
		if err != nil || instant(d.Dropped).After(since) {
			return err
		}
		leased, err := j.board.Taken(ctx, tx.Entries(), d.ID)
		if len(leased) > 0 || err != nil {
			result.InUse = table.All().Count()
			return err
		}
		if d.Freed = true; j.dryRun {
			return nil
		}
		return errors.Join(j.upgrade(formatTended), tx.PutDropped(d))
	})
	if err != nil {
		return result, err
	}
	if d.Freed {
		result.Removed, j.hasRemoved = table.All().Count(), true
		return j.freeDropped(ctx, result, d.ID)
	}
	freed, err := j.sweep(ctx, d.Table, nil)
	result.Kept, result.Files, result.Bytes = table.All().Count(), freed.Files, freed.Bytes
	return result, err
}

// transact makes room for the transaction if the disk is full.
func (j *janitor) transact(ctx context.Context, fn func(*meta.Tx) error) error {
	err := j.Lake.transact(ctx, j.dryRun, fn)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		j.db.SpendReserve()
		j.clearCaches(func(error) {})
		err = j.Lake.transact(ctx, j.dryRun, fn)
	}
	return unknownIfInDoubt(err, "vacuum again")
}
