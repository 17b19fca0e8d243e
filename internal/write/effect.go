package write

import (
	"context"
	"maps"
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/compact"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// Effect is what an operation does to the newest version of a table: the files that it adds and ends, the rows that
// change in them, and the index and definition that it leaves.
type Effect struct {
	edit.Files
	// Touches is false if the operation turns out to change nothing. It then makes no version.
	Touches                           bool
	Inserted, Updated, Deleted, Stale int64
	LastSeq                           int64
	Runs                              []meta.StackedRun // the whole index, newest first
	Definition                        meta.Definition

	Altered   []string // each change to the definition, in words
	AlteredBy string   // the cause of those changes, if the user did not ask for them one by one

	FilesIn, FilesOut int      // the files that were compacted, and the files that replace them
	Restored          *int64   // the version that a restore brings back
	Erasure           *Erasure // set by a purge
}

// NoEffect returns an effect that leaves the table as it is.
func (h *Head) NoEffect() Effect {
	return Effect{LastSeq: h.Entry.LastSeq, Runs: h.Runs, Definition: h.Definition}
}

// effectOf counts the rows that a revision has collected.
func effectOf(r *edit.Revision) (e Effect) {
	e.Inserted, e.Updated, e.Deleted = r.Counts()
	e.Touches, e.LastSeq = e.Inserted+e.Updated+e.Deleted > 0, r.LastSeq
	return e
}

// addCompaction adds the outcome of a compaction of some stored files, which the effect has not ended yet.
func (e *Effect) addCompaction(stored []manifest.Entry, o compact.Outcome) {
	for _, r := range stored {
		if o.Replaced[r.File.Seq] {
			e.Ended = append(e.Ended, r)
		}
	}
	e.Added, e.LastSeq, e.FilesIn, e.FilesOut = append(e.Added, o.Added...), o.LastSeq, len(o.Replaced), len(o.Added)
}

// Persist makes runs the effect's whole index, and makes every object that the effect needs durable.
func (t *Txn) Persist(ctx context.Context, h Head, e *Effect, runs []manifest.IndexRun) error {
	e.Runs = StackRuns(runs, h.Runs, h.Entry.LastRun)
	names := e.Objects()
	for _, run := range runs {
		names[run.Object] = true
	}
	if e.Erasure != nil {
		maps.Copy(names, e.Erasure.Objects)
	}
	return t.Pending.Keep(ctx, names)
}

// PersistOnTop is Persist for new runs that go on top of the table's index. It merges the newest runs if that is due. With
// mayMergeAll, it merges all runs if at least half of the entries are dead.
func (t *Txn) PersistOnTop(ctx context.Context, h Head, e *Effect, newRuns []manifest.IndexRun, mayMergeAll bool) error {
	table, merge := h.keyedTable(e.Definition), keyindex.MergeNewest
	runs := slices.Concat(newRuns, table.Runs)
	var entries int64
	for _, run := range runs {
		entries += run.Entries
	}
	if mayMergeAll && entries >= 2*h.Commit.Rows {
		merge = keyindex.MergeAll
	}
	runs, err := merge(ctx, t.Pending, runs, func(entry keyindex.Entry) (bool, error) { return table.IsLive(ctx, entry) })
	if err != nil {
		return err
	}
	return t.Persist(ctx, h, e, runs)
}
