package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/edit"
	"lakefs-mount/internal/keyed"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// PurgeKeys erases the rows that have the keys in the inputs from every version, tagged or not, and from the
// changes, the index, the caches and the metadata. All the table's recorded predicates go too. It cannot be undone.
// The table's writers wait meanwhile. Its notices tell what it cannot reach.
//
// If it finds anything, it makes a version, which shows no change. If it then fails to delete
// the old files, the error is ErrOutcomeUnknown, and any later purge or vacuum finishes that.
func (t *Table) PurgeKeys(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	w := write{table: t, operation: operationPurge, mode: keyed.Delete, inputs: inputs, options: options}
	return w.purge(ctx, w.load)
}

// PurgeWhere is PurgeKeys for each row of history that a predicate selects, by the last name of any column. It is for package sqlrun.
func (t *Table) PurgeWhere(ctx context.Context, where edit.Predicate, options WriteOptions) (Result, error) {
	w := write{table: t, operation: operationPurge, options: options}
	return w.purge(ctx, func(ctx context.Context) (Result, error) {
		return w.commitInTurn(ctx, func(s turnState) (effect, error) { return w.purgeIn(ctx, s, nil, &where) })
	})
}

func (w *write) purge(ctx context.Context, perform func(context.Context) (Result, error)) (result Result, err error) {
	err = w.table.lake.withJanitor(ctx, w.options.DryRun, w.options.Notice, func(ctx context.Context, j *janitor) (err error) {
		if j.server != nil && !j.dryRun {
			if err := j.server.CheckOwner(ctx); err != nil {
				return err
			}
		}
		if result, err = w.runAlone(ctx, perform); err != nil || j.dryRun {
			return err
		}
		// Even if no row is found, files that nothing names may hold one.
		if result.Unchanged || result.Repeated {
			err = j.db.Update(ctx, func(tx *meta.Tx) error { return notePurge(tx, w.table.id, false) })
		}
		if err == nil {
			err = j.finishPurges(context.WithoutCancel(ctx))
		}
		if err != nil {
			return errorOf(ErrOutcomeUnknown, "no version of %s has the rows now, but the disk may still hold them: %v; "+
				"mend that, and run the purge again or vacuum", w.table.name, err)
		}
		w.noticeUnreached(ctx)
		return nil
	})
	return result, err
}

// runAlone keeps writers and compactions away from the start, so that no copy of a row is on its way into the table.
func (w *write) runAlone(ctx context.Context, perform func(context.Context) (Result, error)) (Result, error) {
	end, err := w.takeCompactionTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer end()
	if err := w.takeTurn(ctx); err != nil {
		return Result{}, err
	}
	defer w.leaveTurn()
	return w.run(ctx, perform)
}

// purgeIn takes either keys or a predicate.
func (w *write) purgeIn(ctx context.Context, s turnState, keys *keyed.Intake, where *edit.Predicate) (e effect, err error) {
	job, err := w.startPurge(ctx, s.state)
	if err == nil && keys != nil {
		err = keys.EachKey(job.Keys.Add)
	} else if err == nil {
		job.Select = func(rows view.Relation, visit func(view.Place)) error {
			return where.Select(ctx, rows, false, func(places []view.Place) error {
				for _, place := range places {
					visit(place)
				}
				return nil
			})
		}
	}
	if e = s.noEffect(); err == nil {
		e.purged, err = job.Find(ctx)
	}
	if misfit, is := errors.AsType[*view.MisfitError](err); is {
		err = fmt.Errorf("nothing was purged, since a row of an older version does not fit the newest columns (%w); "+
			"vacuum the versions in which that column has another type, and purge again", misfit)
	}
	if err != nil {
		return e, err
	}
	survivors, err := job.Survivors(ctx)
	if err != nil {
		return e, err
	} else if survivors > 0 {
		w.options.notice("the keys of these rows have %s that the predicate does not select; to erase those too, purge by key",
			english.Plural(int(survivors), "other row", ""))
	}
	if e.purge, err = job.Write(ctx); err != nil {
		return e, err
	}
	if e.touches = !e.purge.IsEmpty(); e.touches && e.purged == 0 {
		w.options.notice("no row was found, but there are delete markers, entries of the index or recorded predicates to erase")
	}
	if e.touches {
		err = w.keep(ctx, s, &e, nil)
		e.runs = s.runs // they keep their numbers
	}
	return e, err
}

func (w *write) noticeUnreached(ctx context.Context) {
	lake := w.table.lake
	w.options.notice("a purge cannot reach backups, exports, other tables, files that are still open, " +
		"commit messages, the names of input files, or inputs in write/staging/ and write/rejected/")
	if lake.settings.isShared() {
		w.options.notice("nor can it reach the database's log, replicas and backups, or write/ and the mount's log on other machines; their caches are emptied when they next use the lake")
	}
	if lake.settings.isOnS3() {
		w.options.notice("if the bucket keeps old versions of objects, or is replicated, those copies still hold the rows")
	}
	if inputs := countFiles(filepath.Join(lake.dir, InboxFolder, w.table.id)); inputs > 0 {
		w.options.notice("%s/write/ has %s; look at those in a mount, and remove them", w.table.name, english.Plural(inputs, "file", ""))
	}
	if claims := filepath.Join(lake.dir, ClaimsFolder); countFiles(claims) > 0 {
		w.options.notice("%s has inputs that a mount is committing, or had in hand when it died; the next mount moves those to write/, so look there afterwards", claims)
	}
	_ = lake.view(ctx, func(tx *meta.Tx) error { // it is only a hint
		dropped, err := droppedTables(tx)
		if slices.ContainsFunc(dropped, func(d meta.Dropped) bool { return d.HasName(w.table.name) }) {
			w.options.notice("a dropped table of this name keeps its rows until vacuum frees it")
		}
		return err
	})
}

func countFiles(dir string) (files int) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // it need not exist
		if err == nil && !entry.IsDir() {
			files++
		}
		return nil
	})
	return files
}
