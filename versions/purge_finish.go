package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// notePurge tells mounts to empty their caches, and later janitors whether a table's purged rows may still be on the disk.
func notePurge(tx *meta.Tx, table string, isFinished bool) error {
	purges, err := tx.Purges()
	purges.Time, purges.Unfinished = tx.Now().UnixMicro(), slices.DeleteFunc(purges.Unfinished, func(id string) bool { return id == table })
	if !isFinished {
		purges.Unfinished = append(purges.Unfinished, table)
	}
	return errors.Join(err, tx.PutPurges(purges))
}

// finishPurges erases what no entry names any more: old objects, caches, the log and the metadata's free pages.
func (j *janitor) finishPurges(ctx context.Context) error {
	purges, err := j.db.Purges(ctx)
	if err != nil || len(purges.Unfinished) == 0 {
		return err
	}
	for _, id := range purges.Unfinished {
		// In case the purge's commit was visible but not durable.
		if err := j.db.Update(ctx, func(tx *meta.Tx) error { return notePurge(tx, id, false) }); err != nil {
			return err
		}
		if _, err := j.sweep(ctx, meta.Table{ID: id}, nil); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if _, err := j.freeUnborn(ctx); err != nil { // an earlier attempt to create the table may have crashed
		return err
	}
	j.clearCaches(func(err error) { j.notice("a cache may still hold purged rows (%v); delete that folder", err) })
	storage.RemoveAbandoned(j.ScratchDir())
	if err := os.Truncate(filepath.Join(j.dir, LogFile), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		j.notice("the mount's log may quote purged values (%v); delete it", err)
	}
	if err := j.db.Scrub(ctx); err != nil {
		return fmt.Errorf("the metadata could not be written again: %w", err)
	}
	return j.db.Update(ctx, func(tx *meta.Tx) (err error) {
		for _, id := range purges.Unfinished {
			err = errors.Join(err, notePurge(tx, id, true))
		}
		return err
	})
}
