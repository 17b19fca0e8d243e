package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// ErrNotAllPurged means that a purge has erased what it could, but that the places which its error names may still hold the rows.
// Such an error is also an ErrOutcomeUnknown. Once those are dealt with, the same purge finishes.
var ErrNotAllPurged = errors.New("not all purged")

// leftovers are the places that may still hold purged rows, each with its way out.
type leftovers []string

func (l *leftovers) add(format string, args ...any) {
	if place := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "); !slices.Contains(*l, place) {
		*l = append(*l, place)
	}
}

func (l leftovers) Error() string {
	return "the purge is not finished, as the rows may still be in:\n  " + strings.Join(l, "\n  ") + "\nsee to that, and run the purge again"
}

func (leftovers) Unwrap() []error { return []error{ErrNotAllPurged, lake.ErrOutcomeUnknown} }

// markPurge tells mounts to empty their caches, and later janitors whether some tables' purged rows may still be on the disk.
func markPurge(tx *meta.Tx, logPosition string, isFinished bool, tables ...string) error {
	purges, err := tx.Purges()
	purges.Unfinished = slices.DeleteFunc(purges.Unfinished, func(id string) bool { return slices.Contains(tables, id) })
	if purges.Time, purges.LogPosition = tx.Now().UnixMicro(), ""; !isFinished {
		purges.Unfinished, purges.LogPosition = append(purges.Unfinished, tables...), logPosition
	}
	return errors.Join(err, tx.PutPurges(purges))
}

// finishPurges is erasePurged for a janitor that has no purge of its own.
func (j *janitor) finishPurges(ctx context.Context) error {
	var left leftovers
	if err := j.erasePurged(ctx, &left); err != nil || len(left) == 0 {
		return err
	}
	return left
}

// erasePurged erases what no entry names any more, for some tables and those of unfinished purges: old objects and their
// versions, caches, the log, and the metadata's free pages. It goes on past an obstacle, and the purges then stay unfinished.
func (j *janitor) erasePurged(ctx context.Context, left *leftovers, more ...string) error {
	purges, err := j.db.Purges(ctx)
	tables, known := slices.Compact(slices.Sorted(slices.Values(append(more, purges.Unfinished...)))), len(*left)
	if err != nil || len(tables) == 0 {
		return err
	}
	// This is saved even if it is the same, in case the purge's commit was visible but not durable.
	if err := j.db.Update(ctx, func(tx *meta.Tx) error { return markPurge(tx, purges.LogPosition, false, tables...) }); err != nil {
		return err
	}
	if err := j.sweepPurged(ctx, tables); err != nil {
		return err
	}
	if err := j.eraseOldVersions(ctx, tables); err != nil {
		left.add("%v", err)
	}
	j.ClearCaches(func(err error) { left.add("a cache (%v); delete that folder", err) })
	if err := localfs.RemoveAbandonedSpills(j.ScratchDir()); err != nil {
		left.add("what a killed command has left in %s (%v); delete that", j.ScratchDir(), err)
	}
	if err := j.EmptyLog(); err != nil {
		left.add("%s (%v); empty it", filepath.Join(j.Dir, lake.LogFile), err)
	}
	if err := j.db.Scrub(ctx); err != nil {
		left.add("the metadata, which could not be written again: %v", err)
	} else if j.Server != nil {
		purges.LogPosition = j.checkDatabaseLog(ctx, purges.LogPosition, left)
	}
	return j.db.Update(ctx, func(tx *meta.Tx) error { return markPurge(tx, purges.LogPosition, len(*left) == known, tables...) })
}

func (j *janitor) sweepPurged(ctx context.Context, tables []string) error {
	for _, id := range tables {
		_, err := j.sweep(ctx, meta.Table{ID: id}, nil)
		if errors.Is(err, lake.ErrNotFound) { // it is freed, but that vacuum may have been interrupted
			_, err = j.freeDropped(ctx, VacuumResult{}, id)
		}
		if err != nil {
			return err
		}
	}
	_, err := j.freeUnborn(ctx) // an earlier attempt to create the table may have crashed
	return err
}

// checkDatabaseLog returns the position up to which PostgreSQL's log may have purged values. A repeat
// keeps the one that it finds, so that it is enough for a slot to have caught up with the first attempt.
func (j *janitor) checkDatabaseLog(ctx context.Context, position string, left *leftovers) string {
	now, err := j.Server.LogPosition(ctx)
	var keepers []string
	if position = cmp.Or(position, now); err == nil {
		keepers, err = j.Server.LogKeepers(ctx, position)
	}
	if err != nil {
		keepers = append(keepers, err.Error())
	}
	for _, keeper := range keepers {
		left.add("the write-ahead log of %s: %s", j.Settings.Meta, keeper)
	}
	return position
}
