package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// VacuumOptions is documented as versions.VacuumOptions.
type VacuumOptions struct {
	Retain *time.Duration
	Grace  *time.Duration
	DryRun bool
	Notice func(text string)
}

// leastSharedGrace is the least default for VacuumOptions.Grace in a lake on servers. There, files that the metadata does
// not know may belong to another copy of the metadata.
const leastSharedGrace = 24 * time.Hour

// VacuumResult is documented as versions.VacuumResult.
type VacuumResult struct {
	Table   string `json:"table"`
	Dropped bool   `json:"dropped,omitempty"`
	Removed int64  `json:"removed"`
	Kept    int64  `json:"kept"`
	InUse   int64  `json:"in_use,omitempty"`
	Files   int    `json:"files"`
	Bytes   int64  `json:"bytes"`
	Spared  int    `json:"spared,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
}

// with completes a result with the outcome of deleting files.
func (r VacuumResult) with(freed inventory.Freed, err error) (VacuumResult, error) {
	r.Files, r.Bytes, r.Spared = freed.Files, freed.Bytes, freed.Spared
	return r, err
}

// vacuum is one run of vacuum.
type vacuum struct {
	*inventory.Session
	options    VacuumOptions
	hasRemoved bool // some versions are gone, even if the run fails
}

// runVacuum calls work under the maintenance lock, and then finishes any purge that was interrupted.
func runVacuum[T any](ctx context.Context, l *lake.Lake, options VacuumOptions, work func(context.Context, *vacuum) (T, error)) (T, error) {
	return inventory.Hold(ctx, l, options.DryRun, func(ctx context.Context, s *inventory.Session) (result T, err error) {
		if l.Server != nil && !options.DryRun {
			if err := l.Server.AwaitLeases(ctx); err != nil {
				return result, err
			}
		}
		v := vacuum{Session: s, options: options}
		result, err = work(ctx, &v)
		if options.DryRun || ctx.Err() != nil {
			return result, err
		}
		defer s.DB.SetReserve(true)
		_ = localfs.RemoveAbandonedSpills(l.ScratchDir()) // only a purge must know of a failure, and it tries again
		err = cmp.Or(err, purge.FinishInterrupted(ctx, s))
		// Deleted inline objects must be as gone as deleted files. If that fails, the vacuum's work stands, and the next one tries again.
		if failure := s.WithRoom(func() error { return l.ScrubInline(ctx) }); failure != nil && !errors.Is(err, lake.ErrDamaged) {
			base.Notifier(options.Notice).Printf("%v", failure)
		}
		if err != nil && v.hasRemoved {
			err = lake.Errorf(lake.ErrOutcomeUnknown, "old versions have been removed, but the vacuum did not finish: %v; mend that, and vacuum again", err)
		}
		return result, err
	})
}

// VacuumTable removes the versions that are no longer retained, and deletes unneeded files. versions.Table.Vacuum has the contract.
func VacuumTable(ctx context.Context, t *lake.Table, options VacuumOptions) (VacuumResult, error) {
	return runVacuum(ctx, t.Lake, options, func(ctx context.Context, v *vacuum) (VacuumResult, error) { return v.table(ctx, t.Entry) })
}

// Vacuum vacuums every table, and frees the dropped tables that are no longer retained. It goes on after an error in one table.
func Vacuum(ctx context.Context, l *lake.Lake, options VacuumOptions) ([]VacuumResult, error) {
	return runVacuum(ctx, l, options, func(ctx context.Context, v *vacuum) (results []VacuumResult, _ error) {
		var tables []meta.Table
		var dropped []meta.Dropped
		var graceSince time.Time
		failures := v.DB.View(ctx, func(tx *meta.Tx) (err error) {
			if graceSince, err = v.graceCutoff(tx, *cmp.Or(options.Retain, new(lake.DefaultRetention))); err == nil {
				tables, err = tx.Tables()
			}
			if err == nil {
				dropped, err = tx.DroppedTables()
			}
			return err
		})
		if failures != nil {
			return nil, failures
		}
		note := func(result VacuumResult, err error) {
			if err == nil && (result.Kept > 0 || result.Removed > 0 || result.Files > 0 || result.Spared > 0) {
				results = append(results, result)
			} else if !errors.Is(err, lake.ErrNotFound) && !errors.Is(err, context.Canceled) { // not found: the table was dropped or undropped meanwhile
				failures = errors.Join(failures, err)
			}
		}
		for _, entry := range tables {
			note(v.table(ctx, l.TableOf(entry).Entry))
		}
		for _, d := range dropped {
			note(v.dropped(ctx, d))
		}
		note(VacuumResult{DryRun: options.DryRun}.with(v.FreeFailedCreates(ctx, graceSince)))
		return results, errors.Join(failures, ctx.Err())
	})
}

// cutoffs are the times before which versions are no longer retained, orphans are no longer spared, and tombstones expire.
// tombstones is the zero time unless the table has the option tombstone-retain.
type cutoffs struct{ history, orphans, tombstones time.Time }

func (v *vacuum) cutoffs(tx *meta.Tx, entry meta.Table) (c cutoffs, err error) {
	_, d, err := lake.Newest(tx, entry)
	retain := *cmp.Or(v.options.Retain, new(lake.DefaultRetention))
	if err == nil && v.options.Retain == nil && d.Options[lake.RetainOption] != "" {
		retain, err = lake.ParseRetention(d.Options[lake.RetainOption])
	}
	if err == nil {
		c.history, err = ago(tx, retain)
	}
	if err == nil {
		c.orphans, err = v.graceCutoff(tx, retain)
	}
	if err != nil || d.Options[lake.TombstonesOption] == "" {
		return c, err
	}
	if retain, err = lake.ParseDuration(lake.TombstonesOption, d.Options[lake.TombstonesOption]); err == nil {
		c.tombstones, err = ago(tx, retain)
	}
	return c, err
}

func (v *vacuum) graceCutoff(tx *meta.Tx, retain time.Duration) (time.Time, error) {
	if v.Lake.Settings.HasServers() {
		retain = max(retain, leastSharedGrace)
	}
	return ago(tx, *cmp.Or(v.options.Grace, &retain))
}

// ago returns the start of the period to retain.
func ago(tx *meta.Tx, retain time.Duration) (time.Time, error) {
	if retain < 0 {
		return time.Time{}, fmt.Errorf("the time to retain is %v; give one from 0 up", retain)
	} else if retain == 0 {
		return lake.TimeOf(manifest.Forever), nil // a commit's time may be ahead of the clock
	}
	return tx.Now().Add(-retain), nil
}

// table vacuums a table that is not dropped. find returns the table's entry.
//
// The metadata is scanned twice. The first scan comes before any version is removed, as old versions may be all that is
// left of a table whose newer entries are damaged. It cannot also decide what to delete: until the removal is committed, a
// restore, a tag or a reader may still take an old version.
func (v *vacuum) table(ctx context.Context, find func(*meta.Tx) (meta.Table, error)) (result VacuumResult, err error) {
	var since cutoffs
	var table inventory.Table
	plan := func(tx *meta.Tx) error {
		entry, err := find(tx)
		if err == nil {
			table, err = inventory.Read(v.DB, tx, entry)
		}
		if err == nil {
			since, err = v.cutoffs(tx, entry)
		}
		if err == nil {
			result, err = v.expire(ctx, tx, &table, since)
		}
		return err
	}
	if !v.options.DryRun {
		if err = v.DB.View(ctx, plan); err == nil && result.Removed > 0 {
			_, err = table.Needs(ctx)
		}
		if err != nil {
			return result, err
		}
	}
	err = v.transact(ctx, func(tx *meta.Tx) error {
		err := plan(tx)
		if err != nil || v.options.DryRun {
			return err
		}
		// This is saved even if it is the same, in case an earlier vacuum's was visible but not durable.
		return errors.Join(tx.PutGaps(table.Entry.ID, table.Gaps), tx.PutTable(table.Entry))
	})
	if err != nil {
		return result, err
	}
	v.hasRemoved = v.hasRemoved || result.Removed > 0
	return result.with(v.FreeUnneeded(ctx, table.Entry, table.Gaps, since.orphans))
}

// expire adds the versions that are no longer retained to a table's gaps, and expires its old tombstones.
func (v *vacuum) expire(ctx context.Context, tx *meta.Tx, table *inventory.Table, since cutoffs) (VacuumResult, error) {
	result := VacuumResult{Table: table.Entry.Name, DryRun: v.options.DryRun}
	oldest, err := lake.CommitAt(tx, table.Entry, since.history)
	if err != nil && !errors.Is(err, lake.ErrNotFound) { // not found: all versions are retained
		return result, err
	}
	tags, err := tx.Tags(table.Entry.ID)
	if err != nil {
		return result, err
	}
	leased, err := v.Lake.Leases.Taken(ctx, tx.KV(), table.Entry.ID)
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
	if since.tombstones.IsZero() {
		return result, nil
	}
	last, err := lake.CommitAt(tx, table.Entry, since.tombstones)
	if errors.Is(err, lake.ErrNotFound) { // the table is younger than that
		return result, nil
	}
	table.Entry.TombstonesFrom = max(table.Entry.TombstonesFrom, last.Version+1)
	return result, err
}

// dropped frees the whole of a dropped table once it is no longer retained. Until then, the table keeps all its versions.
func (v *vacuum) dropped(ctx context.Context, d meta.Dropped) (VacuumResult, error) {
	result := VacuumResult{Table: d.Name, Dropped: true, DryRun: v.options.DryRun}
	if d.Freed {
		return result.with(v.FreeDropped(ctx, d.ID))
	}
	var table inventory.Table
	var since cutoffs
	err := v.transact(ctx, func(tx *meta.Tx) (err error) {
		var found bool
		if d, found, err = tx.DroppedTable(d.ID); err == nil && !found {
			err = lake.ErrNotFound
		}
		if err == nil {
			table, err = inventory.Read(v.DB, tx, d.Table)
		}
		if err != nil {
			return err
		}
		if since, err = v.cutoffs(tx, d.Table); err != nil || lake.TimeOf(d.Dropped).After(since.history) {
			return err
		}
		leased, err := v.Lake.Leases.Taken(ctx, tx.KV(), d.ID)
		if len(leased) > 0 || err != nil {
			result.InUse = table.All().Count()
			return err
		}
		if d.Freed = true; v.options.DryRun {
			return nil
		}
		return tx.PutDropped(d)
	})
	if err != nil {
		return result, err
	}
	if d.Freed {
		result.Removed, v.hasRemoved = table.All().Count(), true
		return result.with(v.FreeDropped(ctx, d.ID))
	}
	result.Kept = table.All().Count()
	return result.with(v.FreeUnneeded(ctx, d.Table, nil, since.orphans))
}

// transact runs a metadata transaction. If the disk is full, it makes room and tries again.
func (v *vacuum) transact(ctx context.Context, fn func(*meta.Tx) error) error {
	err := v.WithRoom(func() error { return v.Lake.Transact(ctx, v.options.DryRun, fn) })
	return lake.UnknownIfInDoubt(err, "vacuum again")
}
