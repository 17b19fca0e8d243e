package versions

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// The names of turns, beside that of each table's writers, which is its id. Whoever takes several takes them in this order, and that one last.
const (
	// upkeepTurn is for those who delete objects or rewrite history, and is shared by those who read all of it.
	upkeepTurn     = "upkeep"
	compactionTurn = ".compaction" // after a table's id
)

// The names of what a mount keeps in a lake's folder.
const (
	InboxFolder  = "_write"
	ClaimsFolder = InboxFolder + "/_claims"
	LogFile      = "mount.log"
)

func (l *Lake) turn(ctx context.Context, name string) (end func(), err error) {
	db, err := l.readable(ctx)
	if err != nil {
		return nil, err
	}
	return db.Turn(ctx, name)
}

// janitor has the lake's turn for upkeep. In a dry run it shares that, and changes nothing. It goes by the objects themselves, not their copies in the cache.
type janitor struct {
	*Lake
	db         *meta.DB
	dryRun     bool
	notice     func(format string, args ...any)
	hasRemoved bool // versions
}

func (l *Lake) withJanitor(ctx context.Context, dryRun bool, notice func(string), work func(context.Context, *janitor) error) error {
	db, err := l.metadata()
	if err != nil {
		return err
	} else if db == nil { // any files in its folder would pass for orphans
		return noLake(l.dir)
	}
	ctx = kv.Fenced(cache.Bypass(ctx))
	check, take := l.checkOwner, db.Turn
	if dryRun {
		check, take = l.CheckServers, db.SharedTurn
	}
	if err := check(ctx); err != nil {
		return err
	}
	end, err := take(ctx, upkeepTurn)
	if err != nil {
		return err
	}
	defer end()
	return work(ctx, &janitor{Lake: l, db: db, dryRun: dryRun, notice: (&WriteOptions{Notice: notice}).notice})
}

// tend is withJanitor for work that frees space. It also finishes any purge that was interrupted.
func (l *Lake) tend(ctx context.Context, dryRun bool, notice func(string), work func(context.Context, *janitor) error) error {
	return l.withJanitor(ctx, dryRun, notice, func(ctx context.Context, j *janitor) error {
		if l.server != nil && !dryRun {
			if err := l.server.AwaitLeases(ctx); err != nil {
				return err
			}
		}
		err := work(ctx, j)
		if dryRun || ctx.Err() != nil {
			return err
		}
		defer j.db.KeepReserve()
		_ = storage.RemoveAbandoned(l.ScratchDir()) // a purge reports that
		if err = cmp.Or(err, j.finishPurges(ctx)); err != nil && j.hasRemoved {
			return errorOf(ErrOutcomeUnknown, "old versions have been removed, but the vacuum did not finish: %v; mend that, and vacuum again", err)
		}
		return err
	})
}

func (j *janitor) settled(ctx context.Context, table string) ([]string, error) {
	return inventory.Settled(ctx, j.store, table, func() (manifest.SpanSet, error) { return j.board.Taken(ctx, nil, draftsLease) })
}

// findByID finds a table that has a name, or is dropped. That takes a look at them all.
func findByID(tx *meta.Tx, id string) (meta.Table, error) {
	if d, found, err := tx.DroppedTable(id); found && !d.Freed || err != nil {
		return d.Table, err
	}
	tables, err := tx.Tables()
	if i := slices.IndexFunc(tables, func(t meta.Table) bool { return t.ID == id }); i >= 0 {
		return tables[i], nil
	}
	return meta.Table{}, cmp.Or(err, ErrNotFound)
}

// sweep frees all that the kept versions of a table do not need. A dry run takes some more of them to be gone.
func (j *janitor) sweep(ctx context.Context, entry meta.Table, gone manifest.SpanSet) (inventory.Freed, error) {
	return j.sweepSparing(ctx, entry, gone, instant(meta.Forever))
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
		freed, err = table.Free(ctx, j.store, needs, settled, since, j.dryRun)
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
			now, err = findByID(tx, entry.ID)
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
	freed, err := inventory.Needs{}.Free(ctx, j.store, settled, j.dryRun)
	if result.add(freed); err != nil || j.dryRun {
		return result, err
	}
	j.db.ForgetTurn(id)
	j.db.ForgetTurn(id + compactionTurn)
	if err = os.RemoveAll(filepath.Join(j.dir, InboxFolder, id)); err == nil {
		err = j.NoteInputs(ctx, id)
	}
	if err == nil && j.knows(ctx, id) {
		err = j.db.Forget(ctx, id)
	}
	return result, err
}

var tableID = base.LazyRegexp(`^[0-9a-f]{32}$`)

// freeUnborn deletes the files of the tables whose create crashed.
func (j *janitor) freeUnborn(ctx context.Context) (VacuumResult, error) {
	return j.freeUnbornSparing(ctx, instant(meta.Forever))
}

// freeUnbornSparing spares those that were written after a time.
func (j *janitor) freeUnbornSparing(ctx context.Context, since time.Time) (result VacuumResult, err error) {
	folders, err := j.store.List(ctx, "")
	result.DryRun = j.dryRun
	for i := 0; i < len(folders) && err == nil; i++ {
		var settled []string
		var freed inventory.Freed
		if tableID().MatchString(folders[i]) && !j.knows(ctx, folders[i]) {
			settled, err = j.settled(ctx, folders[i])
		}
		if len(settled) > 0 && err == nil && !j.knows(ctx, folders[i]) { // its create may have committed meanwhile
			unborn := inventory.Table{Walk: meta.Walk{DB: j.db, Table: folders[i]}}
			freed, err = unborn.Free(ctx, j.store, inventory.Needs{}, settled, since, j.dryRun)
		}
		result.add(freed)
	}
	return result, err
}

// knows reports whether the metadata has anything of a table, or cannot be read.
func (j *janitor) knows(ctx context.Context, id string) (known bool) {
	err := j.db.View(ctx, func(tx *meta.Tx) (err error) {
		known, err = tx.Knows(id)
		return err
	})
	return known || err != nil
}
