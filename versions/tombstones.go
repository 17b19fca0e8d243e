package versions

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
)

// expireTombstones is vacuum's step for delete markers. It voids those older than the table's option tombstone-retain, and none without it.
// They leave the index when that is next merged whole.
func expireTombstones(tx *meta.Tx, entry *meta.Table) error {
	_, d, err := newest(tx, *entry)
	if err != nil || d.Options[tombstonesOption] == "" {
		return err
	}
	retain, err := parseLength(tombstonesOption, d.Options[tombstonesOption])
	if err != nil {
		return err
	}
	since, err := ago(tx, retain)
	if err != nil {
		return err
	}
	last, err := commitAt(tx, *entry, since)
	if errors.Is(err, ErrNotFound) { // the table is younger than that
		return nil
	} else if err == nil {
		entry.TombstonesFrom = max(entry.TombstonesFrom, last.Version+1)
	}
	return err
}

// markDeleted returns the delete markers of the rows that a statement or an overwrite removes. An upsert or a delete by key makes its own.
func (w *write) markDeleted(ctx context.Context, s turnState, d meta.Definition, shape *view.Shape, changes []view.Selection) ([]keyindex.Run, error) {
	deleted := slices.DeleteFunc(slices.Clone(changes), func(c view.Selection) bool { return c.Change != view.Delete })
	if len(deleted) == 0 || len(d.Precombine) == 0 || w.evaluate == nil && w.operation != operationOverwrite {
		return nil, nil
	}
	markers, err := keyed.Mark(ctx, w.keyedOptions(stage.Options{Draft: w.draft, ScratchDir: w.scratchDir}), shape.Selected(deleted), s.revision.Version)
	if view.IsCertain(err) { // an overwrite is one way to get rid of a damaged file
		return keyed.MarkByIndex(ctx, w.draft, runsIn(d, s.runs), deleted, s.revision.Version)
	}
	return markers, err
}
