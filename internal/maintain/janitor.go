package maintain

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// janitor has the lake's turn for upkeep. In a dry run it shares that, and changes nothing. It goes by the objects themselves, not their copies in the cache.
type janitor struct {
	*lake.Lake
	db         *meta.DB
	dryRun     bool
	notice     func(format string, args ...any)
	hasRemoved bool // versions
}

func withJanitor(ctx context.Context, l *lake.Lake, dryRun bool, notice func(string), work func(context.Context, *janitor) error) error {
	db, err := l.Metadata()
	if err != nil {
		return err
	} else if db == nil { // any files in its folder would pass for orphans
		return lake.NoLake(l.Dir)
	}
	ctx = kv.Fenced(cache.Bypass(ctx))
	check, take := l.CheckOwner, db.Lock
	if dryRun {
		check, take = l.CheckServers, db.SharedLock
	}
	if err := check(ctx); err != nil {
		return err
	}
	end, err := take(ctx, lake.MaintenanceLock)
	if err != nil {
		return err
	}
	defer end()
	return work(ctx, &janitor{Lake: l, db: db, dryRun: dryRun, notice: base.Notifier(notice).Printf})
}

// tend is withJanitor for work that frees space. It also finishes any purge that was interrupted.
func tend(ctx context.Context, l *lake.Lake, dryRun bool, notice func(string), work func(context.Context, *janitor) error) error {
	return withJanitor(ctx, l, dryRun, notice, func(ctx context.Context, j *janitor) error {
		if l.Server != nil && !dryRun {
			if err := l.Server.AwaitLeases(ctx); err != nil {
				return err
			}
		}
		err := work(ctx, j)
		if dryRun || ctx.Err() != nil {
			return err
		}
		defer j.db.RestoreReserve()
		_ = localfs.RemoveAbandonedSpills(l.ScratchDir()) // a purge reports that
		if err = cmp.Or(err, j.finishPurges(ctx)); err != nil && j.hasRemoved {
			return lake.Errorf(lake.ErrOutcomeUnknown, "old versions have been removed, but the vacuum did not finish: %v; mend that, and vacuum again", err)
		}
		return err
	})
}

func (j *janitor) settled(ctx context.Context, table string) ([]string, error) {
	return inventory.Settled(ctx, j.Store, table, func() (manifest.SpanSet, error) { return j.Leases.Taken(ctx, nil, lake.PendingLease) })
}

// sweep frees all that the kept versions of a table do not need. A dry run takes some more of them to be gone.
func (j *janitor) sweep(ctx context.Context, entry meta.Table, gone manifest.SpanSet) (inventory.Freed, error) {
	return j.sweepSparing(ctx, entry, gone, lake.TimeOf(manifest.Forever))
}

// sweepSparing is sweep, but spares the orphans that were written after a time.
func (j *janitor) sweepSparing(ctx context.Context, entry meta.Table, gone manifest.SpanSet, since time.Time) (freed inventory.Freed, err error) {
	settled, err := j.settled(ctx, entry.ID)
	if err != nil {
		return freed, err
	}
	table, err := inventoryOf(ctx, j.db, entry)
	if err != nil {
		return freed, err
	}
	table.Gaps.Add(gone...)
	needs, err := table.Needs(ctx)
	if err == nil {
		freed, err = table.Free(ctx, j.Store, needs, settled, since, j.dryRun)
	}
	if err != nil || j.dryRun {
		return freed, err
	}
	return freed, table.Prune(ctx, needs)
}

// inventoryOf takes a table as it is now, also if it has been dropped or renamed.
func inventoryOf(ctx context.Context, db *meta.DB, entry meta.Table) (table inventory.Table, err error) {
	err = db.View(ctx, func(tx *meta.Tx) error {
		now, _, err := tx.Table(entry.Name)
		if err == nil && now.ID != entry.ID {
			now, err = lake.FindByID(tx, entry.ID)
		}
		if err == nil {
			table, err = inventory.Read(db, tx, now)
		}
		return err
	})
	return table, err
}

// freeDropped deletes what is left of a table that is Freed.
func (j *janitor) freeDropped(ctx context.Context, result VacuumResult, id string) (VacuumResult, error) {
	settled, err := j.settled(ctx, id)
	if err != nil {
		return result, err
	}
	freed, err := inventory.Needs{}.Free(ctx, j.Store, settled, j.dryRun)
	if result.add(freed); err != nil || j.dryRun {
		return result, err
	}
	j.db.ForgetLock(id)
	j.db.ForgetLock(id + lake.CompactionLock)
	if err = os.RemoveAll(filepath.Join(j.Dir, lake.InboxFolder, id)); err == nil {
		err = j.NoteInputs(ctx, id)
	}
	if err == nil && j.knows(ctx, id) {
		err = j.db.DeleteEntries(ctx, id)
	}
	return result, err
}

var tableID = base.LazyRegexp(`^[0-9a-f]{32}$`)

// freeUnborn deletes the files of the tables whose create crashed.
func (j *janitor) freeUnborn(ctx context.Context) (VacuumResult, error) {
	return j.freeUnbornSparing(ctx, lake.TimeOf(manifest.Forever))
}

// freeUnbornSparing spares those that were written after a time.
func (j *janitor) freeUnbornSparing(ctx context.Context, since time.Time) (result VacuumResult, err error) {
	folders, err := j.Store.List(ctx, "")
	result.DryRun = j.dryRun
	for i := 0; i < len(folders) && err == nil; i++ {
		var settled []string
		var freed inventory.Freed
		if tableID().MatchString(folders[i]) && !j.knows(ctx, folders[i]) {
			settled, err = j.settled(ctx, folders[i])
		}
		if len(settled) > 0 && err == nil && !j.knows(ctx, folders[i]) { // its create may have committed meanwhile
			unborn := inventory.Table{Walk: meta.Walk{DB: j.db, Table: folders[i]}}
			freed, err = unborn.Free(ctx, j.Store, inventory.Needs{}, settled, since, j.dryRun)
		}
		result.add(freed)
	}
	return result, err
}

// knows reports whether the metadata has anything of a table, or cannot be read.
func (j *janitor) knows(ctx context.Context, id string) (known bool) {
	err := j.db.View(ctx, func(tx *meta.Tx) (err error) {
		known, err = tx.HasEntries(id)
		return err
	})
	return known || err != nil
}
