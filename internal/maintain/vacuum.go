package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// VacuumOptions are the options of Table.Vacuum and Lake.Vacuum.
type VacuumOptions struct {
	// Retain keeps the versions that have been the newest at some moment since this long ago, and the tables
	// that have been dropped since then. If it is nil, each table's option "retain" tells, or else DefaultRetention.
	Retain *time.Duration
	// Grace keeps the files that no version has ever had for this long after they were written. If it
	// is nil, that is the time to retain, and in a lake that has servers, at least LeastSharedGrace.
	Grace *time.Duration
	// DryRun returns the results, but changes nothing.
	DryRun bool
	Notice func(text string) // may be nil
}

// LeastSharedGrace is the least default of VacuumOptions.Grace where files that the metadata does not know may be another copy's.
const LeastSharedGrace = 24 * time.Hour

// VacuumResult is what vacuum did to one table.
type VacuumResult struct {
	Table   string `json:"table"` // empty for the files of creates that never committed
	Dropped bool   `json:"dropped,omitempty"`
	// Removed and Kept count versions.
	Removed int64 `json:"removed"`
	Kept    int64 `json:"kept"`
	// InUse is how many of the kept ones would have gone, but are being read.
	InUse int64 `json:"in_use,omitempty"`
	Files int   `json:"files"` // that were deleted
	Bytes int64 `json:"bytes"`
	// Spared counts the files that no version has, but which are within the grace period.
	Spared int  `json:"spared,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
}

func (r *VacuumResult) add(freed inventory.Freed) {
	r.Files, r.Bytes, r.Spared = r.Files+freed.Files, r.Bytes+freed.Bytes, r.Spared+freed.Spared
}

// VacuumTable removes the versions that are no longer retained, and deletes the files that no other version needs, among them
// those of writers that crashed. It spares the newest version, tagged ones and those that are being read. Writers go on meanwhile.
func VacuumTable(ctx context.Context, t *lake.Table, options VacuumOptions) (result VacuumResult, err error) {
	err = tend(ctx, t.Lake, options.DryRun, options.Notice, func(ctx context.Context, j *janitor) (err error) {
		result, err = j.vacuum(ctx, options, t.Entry)
		return err
	})
	return result, err
}

// Vacuum vacuums every table, and frees the dropped ones that are no longer retained. After an error in one, it goes on with the others.
func Vacuum(ctx context.Context, l *lake.Lake, options VacuumOptions) (results []VacuumResult, err error) {
	err = tend(ctx, l, options.DryRun, options.Notice, func(ctx context.Context, j *janitor) error {
		var tables []meta.Table
		var dropped []meta.Dropped
		var graceSince time.Time
		failures := j.db.View(ctx, func(tx *meta.Tx) (err error) {
			if graceSince, err = j.graceCutoff(tx, options, *cmp.Or(options.Retain, new(lake.DefaultRetention))); err == nil {
				tables, err = tx.Tables()
			}
			if err == nil {
				dropped, err = tx.DroppedTables()
			}
			return err
		})
		if failures != nil {
			return failures
		}
		note := func(result VacuumResult, err error) {
			if err == nil && (result.Kept > 0 || result.Removed > 0 || result.Files > 0 || result.Spared > 0) {
				results = append(results, result)
			} else if !errors.Is(err, lake.ErrNotFound) && !errors.Is(err, context.Canceled) { // it has been dropped, or brought back
				failures = errors.Join(failures, err)
			}
		}
		for _, entry := range tables {
			note(j.vacuum(ctx, options, l.TableOf(entry).Entry))
		}
		for _, d := range dropped {
			note(j.vacuumDropped(ctx, options, d))
		}
		note(j.freeUnbornSparing(ctx, graceSince))
		return errors.Join(failures, ctx.Err())
	})
	return results, err
}

// cutoffs are the times before which a table's past is no longer retained, and its orphans no longer spared.
type cutoffs struct{ history, orphans time.Time }

func (j *janitor) cutoffs(tx *meta.Tx, entry meta.Table, options VacuumOptions) (c cutoffs, err error) {
	_, d, err := lake.Newest(tx, entry)
	retain := *cmp.Or(options.Retain, new(lake.DefaultRetention))
	if err == nil && options.Retain == nil && d.Options[lake.RetainOption] != "" {
		retain, err = lake.ParseRetention(d.Options[lake.RetainOption])
	}
	if err == nil {
		c.history, err = ago(tx, retain)
	}
	if err == nil {
		c.orphans, err = j.graceCutoff(tx, options, retain)
	}
	return c, err
}

func (j *janitor) graceCutoff(tx *meta.Tx, options VacuumOptions, retain time.Duration) (time.Time, error) {
	if j.Settings.HasServers() {
		retain = max(retain, LeastSharedGrace)
	}
	return ago(tx, *cmp.Or(options.Grace, &retain))
}

// ago returns the start of a time to retain.
func ago(tx *meta.Tx, retain time.Duration) (time.Time, error) {
	if retain < 0 {
		return time.Time{}, fmt.Errorf("the time to retain is %v; give one from 0 up", retain)
	} else if retain == 0 {
		return lake.TimeOf(manifest.Forever), nil // a commit's time may be ahead of the clock
	}
	return tx.Now().Add(-retain), nil
}

// vacuum takes what finds a table that has a name.
func (j *janitor) vacuum(ctx context.Context, options VacuumOptions, find func(*meta.Tx) (meta.Table, error)) (result VacuumResult, err error) {
	var since cutoffs
	var table inventory.Table
	plan := func(tx *meta.Tx) error {
		entry, err := find(tx)
		if err == nil {
			table, err = inventory.Read(j.db, tx, entry)
		}
		if err == nil {
			since, err = j.cutoffs(tx, entry, options)
		}
		if err == nil {
			result, err = j.expire(ctx, tx, &table, since.history)
		}
		return err
	}
	if !j.dryRun { // old versions may be all that is left of a table whose newer entries are damaged
		if err = j.db.View(ctx, plan); err == nil && result.Removed > 0 {
			_, err = table.Needs(ctx)
		}
		if err != nil {
			return result, err
		}
	}
	err = j.transact(ctx, func(tx *meta.Tx) error {
		err := plan(tx)
		if err != nil || j.dryRun {
			return err
		}
		// This is saved even if it is the same, in case an earlier vacuum's was visible but not durable.
		return errors.Join(tx.PutGaps(table.Entry.ID, table.Gaps), tx.PutTable(table.Entry))
	})
	if err != nil {
		return result, err
	}
	j.hasRemoved = j.hasRemoved || result.Removed > 0
	freed, err := j.sweepSparing(ctx, table.Entry, table.Gaps, since.orphans)
	result.add(freed)
	return result, err
}

// expire adds the versions that are no longer retained to a table's gaps.
func (j *janitor) expire(ctx context.Context, tx *meta.Tx, table *inventory.Table, since time.Time) (VacuumResult, error) {
	result := VacuumResult{Table: table.Entry.Name, DryRun: j.dryRun}
	oldest, err := lake.CommitAt(tx, table.Entry, since)
	if err != nil && !errors.Is(err, lake.ErrNotFound) { // then all are retained
		return result, err
	}
	tags, err := tx.Tags(table.Entry.ID)
	if err != nil {
		return result, err
	}
	leased, err := j.Leases.Taken(ctx, tx.KV(), table.Entry.ID)
	if err != nil {
		return result, err
	}
	var tagged manifest.SpanSet
	for _, tag := range tags {
		tagged.Add(manifest.SpanOf(tag.Version))
	}
	for _, old := range table.Kept(manifest.Span{Last: oldest.Version - 1}) {
		for _, untagged := range tagged.Missing(old) {
			gone := leased.Missing(untagged)
			table.Gaps.Add(gone...)
			result.Removed, result.InUse = result.Removed+gone.Count(), result.InUse+manifest.SpanSet{untagged}.Count()-gone.Count()
		}
	}
	table.Entry.Horizon, result.Kept = max(table.Entry.Horizon, oldest.Version), table.All().Count()
	return result, expireTombstones(tx, &table.Entry)
}

// vacuumDropped frees all of a dropped table, or else leaves its versions alone.
func (j *janitor) vacuumDropped(ctx context.Context, options VacuumOptions, d meta.Dropped) (VacuumResult, error) {
	result := VacuumResult{Table: d.Name, Dropped: true, DryRun: j.dryRun}
	if d.Freed {
		return j.freeDropped(ctx, result, d.ID)
	}
	var table inventory.Table
	var since cutoffs
	err := j.transact(ctx, func(tx *meta.Tx) (err error) {
		var found bool
		if d, found, err = tx.DroppedTable(d.ID); err == nil && !found {
			err = lake.ErrNotFound
		}
		if err == nil {
			table, err = inventory.Read(j.db, tx, d.Table)
		}
		if err != nil {
			return err
		}
		if since, err = j.cutoffs(tx, d.Table, options); err != nil || lake.TimeOf(d.Dropped).After(since.history) {
			return err
		}
		leased, err := j.Leases.Taken(ctx, tx.KV(), d.ID)
		if len(leased) > 0 || err != nil {
			result.InUse = table.All().Count()
			return err
		}
		if d.Freed = true; j.dryRun {
			return nil
		}
		return tx.PutDropped(d)
	})
	if err != nil {
		return result, err
	}
	if d.Freed {
		result.Removed, j.hasRemoved = table.All().Count(), true
		return j.freeDropped(ctx, result, d.ID)
	}
	freed, err := j.sweepSparing(ctx, d.Table, nil, since.orphans)
	result.Kept = table.All().Count()
	result.add(freed)
	return result, err
}

// transact makes room for the transaction if the disk is full.
func (j *janitor) transact(ctx context.Context, fn func(*meta.Tx) error) error {
	err := j.Lake.Transact(ctx, j.dryRun, fn)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		j.db.FreeReserve()
		j.ClearCaches(func(error) {})
		err = j.Lake.Transact(ctx, j.dryRun, fn)
	}
	return lake.UnknownIfInDoubt(err, "vacuum again")
}
