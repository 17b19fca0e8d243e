package keyed

import (
	"bytes"
	"context"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/schema"
)

// Table is the newest version of a table. The caller must keep other writers from changing it.
type Table struct {
	Projection *view.Projection
	Runs       []manifest.IndexRun // newest first
	Revision   *edit.Revision
	// DigestsFrom is the first version whose rows have digests that compare with the digests of new rows. Dropping, converting
	// or re-encoding a column moves it. Digests are not recomputed, so an upsert reads an older row to see whether it differs,
	// unless the precombine values differ. For rows from all over a table of 2 million, that takes half a second.
	DigestsFrom int64
	// TombstonesFrom is the first version whose tombstones have not expired. An expired tombstone stays in the index until all
	// its runs are next merged.
	TombstonesFrom int64
}

// IsLive reports whether an index entry is a tombstone that has not expired, or may point to a row of the table.
func (t Table) IsLive(ctx context.Context, e keyindex.Entry) (bool, error) {
	if e.IsTombstone() {
		return e.Version >= t.TombstonesFrom, nil
	}
	return t.Revision.MayContain(ctx, e.Seq, e.Row)
}

// Outcome is what a write does, apart from what it has noted in the Revision.
type Outcome struct {
	Runs   []manifest.IndexRun // new index runs, to go on top of the table's
	Stale  int64               // rows that lost to newer ones
	Schema schema.Schema       // with the masks of all new files
}

// Apply decides what each row of a finished input does to the table. If the revision has already deleted a stored row, that
// row's key is free for the input.
func (w *Writer) Apply(ctx context.Context, t Table) (Outcome, error) {
	deferred := newDeferredRows(&w.options)
	defer deferred.close()
	outcome, err := w.resolve(ctx, t, deferred)
	if w.mutations.Close(); err != nil || deferred.count == 0 {
		return outcome, err
	}

	// The deferred rows that differ from their stored rows are now complete, and go through a second write.
	options := w.options
	options.Mode, options.OpColumn, options.OpValues, options.Stage.Table = Replace, "", nil, batch.NewLayout(w.schema)
	rest, err := NewWriter(ctx, options)
	if err != nil {
		return outcome, err
	}
	defer rest.Close()
	if err := deferred.resolve(ctx, t, rest); err != nil {
		return outcome, rest.Abandon(err)
	}
	if _, _, err := rest.Finish(); err != nil {
		return outcome, err
	}
	more, err := rest.resolve(ctx, t, nil)
	return Outcome{slices.Concat(more.Runs, outcome.Runs), outcome.Stale, more.Schema}, err
}

// resolver joins the sorted mutations with the index.
type resolver struct {
	*Writer
	Table
	ctx      context.Context
	added    []*edit.NewFile
	index    *keyindex.Index
	entries  *keyindex.Writer
	deferred *deferredRows // nil if every row is known to differ from the stored one

	// The current key:
	key          []byte
	entry        keyindex.Entry
	hasTombstone bool
	stored       *edit.StoredFile // nil if no row has the key
	reducer      reducer
}

func (w *Writer) resolve(ctx context.Context, t Table, deferred *deferredRows) (outcome Outcome, err error) {
	pending := w.options.Stage.Pending
	r := resolver{Writer: w, Table: t, ctx: ctx, added: t.Revision.Add(w.files), deferred: deferred}
	r.reducer.format, r.reducer.ordering = w.format, w.options.newOrdering()
	if r.index, err = keyindex.Open(ctx, pending, t.Runs); err != nil {
		return outcome, err
	}
	defer func() { _ = r.index.Close() }()
	outcome.Runs, err = keyindex.Write(ctx, pending, func(entries *keyindex.Writer) error {
		r.entries = entries
		if err := w.mutations.Each(r.take); err != nil {
			return err
		}
		return r.finish()
	})
	outcome.Stale, outcome.Schema = r.reducer.stale, w.schema
	return outcome, err
}

func (r *resolver) take(sortKey, record []byte) error {
	key := withoutSequence(sortKey)
	repeats := bytes.Equal(key, r.key)
	if !repeats {
		if err := r.finish(); err != nil {
			return err
		}
		if err := r.start(key); err != nil {
			return err
		}
	}
	var m mutation
	var row stagedAt
	if m.parse(sortKey, record); m.action == put {
		file, position := r.staged.Locate(m.ref)
		row = stagedAt{r.added[file], position}
	}
	if r.options.Mode == Append && r.reducer.base != noRow && (repeats || !r.replaces) || r.options.Unordered && len(r.options.Precombine) == 0 && r.reducer.base == stagedRow {
		return r.options.duplicate(m.ordinal, key, repeats)
	}
	if err := r.reducer.apply(&m, row); err != nil || m.ordinal%1024 != 0 {
		return err
	}
	return r.ctx.Err()
}

func (r *resolver) start(key []byte) (err error) {
	var found bool
	r.key, r.stored = append(r.key[:0], key...), nil
	if len(r.Runs) > 0 { // a first load has no index, and many keys
		r.entry, found, err = r.index.Find(key)
	}
	if found && !r.entry.IsTombstone() {
		r.stored, err = r.Revision.FileOf(r.ctx, r.entry.Seq, r.entry.Row)
	}
	isOrdered := r.options.Mode >= Upsert
	switch r.hasTombstone = found && r.entry.IsTombstone() && r.entry.Version >= r.TombstonesFrom; {
	case r.stored != nil && r.stored.Deleted.Contains(r.entry.Row): // the write has freed the key
		r.reducer.reset(noRow, nil, false)
	case r.stored != nil:
		r.reducer.reset(storedRow, r.entry.Order, isOrdered)
	case r.hasTombstone:
		r.reducer.reset(noRow, r.entry.Order, isOrdered)
	default:
		r.reducer.reset(noRow, nil, false)
	}
	return err
}

// finish applies the reduced state of the current key to the revision and the index.
func (r *resolver) finish() error {
	state := &r.reducer
	switch {
	case state.images.isLone && state.images.isPreimage:
		return &RowError{Ordinal: state.images.ordinal, Err: errLonePreimage}
	case state.images.isLone:
		return &RowError{Ordinal: state.images.ordinal, Err: errLoneBeforeImage}
	case r.key == nil || state.base == storedRow && !state.patched:
		return nil
	case state.base == noRow:
		if r.stored != nil {
			r.stored.Deleted.Add(r.entry.Row)
		}
		if !hasOrder(state.order) || r.hasTombstone && bytes.Equal(state.order, r.entry.Order) {
			return nil
		}
		return r.entries.Add(r.key, &keyindex.Entry{Version: r.Revision.Version, Order: state.order})
	case state.patched || r.deferred != nil && r.stored != nil && r.mayBeSame():
		return r.deferred.add(state, r.stored, r.entry.Row)
	case r.stored != nil:
		r.stored.Replace(r.entry.Row)
		state.staged.file.Updates.Add(state.staged.position)
	}
	return r.entries.Add(r.key, &keyindex.Entry{Seq: state.staged.file.Seq, Row: state.staged.position, Digest: state.digest, Order: state.order})
}

// mayBeSame reports whether the index fails to prove that the staged row differs from the stored one.
func (r *resolver) mayBeSame() bool {
	isComparable := r.stored.File.Written >= r.DigestsFrom
	return (r.reducer.digest == r.entry.Digest || !isComparable) && bytes.Equal(r.reducer.order, r.entry.Order)
}
