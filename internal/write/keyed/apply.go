package keyed

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/schema"
)

// Table is the newest version of a table, which nobody else may change meanwhile.
type Table struct {
	Shape    *view.Projection
	Runs     []manifest.IndexRun // newest first
	Revision *edit.Revision
	// DigestsFrom is the first version whose rows have digests that compare with those of new ones.
	DigestsFrom int64
	// TombstonesFrom is the first version whose delete markers still count.
	TombstonesFrom int64
}

// IsLive reports whether an entry of the index still means something.
func (t Table) IsLive(ctx context.Context, e keyindex.Entry) (bool, error) {
	if e.IsTombstone() {
		return e.Version >= t.TombstonesFrom, nil
	}
	return t.Revision.MayContain(ctx, e.Seq, e.Row)
}

// Outcome is what a write does, beside what it has noted in the Revision.
type Outcome struct {
	Runs   []manifest.IndexRun // to go on top of the table's
	Stale  int64               // rows that lost to newer ones
	Schema schema.Schema       // with the masks of all new files
}

// Apply decides what each row of a finished input does to the table. A stored row
// that the revision has Deleted already leaves its key free for one of them.
func (in *Writer) Apply(ctx context.Context, t Table) (Outcome, error) {
	open := newDeferredRows(&in.options)
	defer open.close()
	outcome, err := in.resolve(ctx, t, open)
	if in.events.Close(); err != nil || open.count == 0 {
		return outcome, err
	}

	// Once complete and known to differ, the open rows are a write of their own.
	options := in.options
	options.Mode, options.OpColumn, options.OpValues, options.Stage.Table = Replace, "", nil, batch.NewLayout(in.schema)
	rest, err := NewWriter(ctx, options)
	if err != nil {
		return outcome, err
	}
	defer rest.Close()
	if err := open.settle(ctx, t, rest); err != nil {
		return outcome, rest.Abandon(err)
	}
	if _, _, err := rest.Finish(); err != nil {
		return outcome, err
	}
	more, err := rest.resolve(ctx, t, nil)
	return Outcome{slices.Concat(more.Runs, outcome.Runs), outcome.Stale, more.Schema}, err
}

// resolver joins the sorted events with the index.
type resolver struct {
	*Writer
	Table
	ctx     context.Context
	added   []*edit.NewFile
	index   *keyindex.Index
	entries *keyindex.Writer
	open    *deferredRows // nil if every row is known to differ from the stored one

	// These describe the key at hand.
	key    []byte
	entry  keyindex.Entry
	marked bool
	holder *edit.StoredFile // nil if no row has the key
	fold   reducer
}

func (in *Writer) resolve(ctx context.Context, t Table, open *deferredRows) (outcome Outcome, err error) {
	draft := in.options.Stage.Pending
	r := resolver{Writer: in, Table: t, ctx: ctx, added: t.Revision.Add(in.files), entries: keyindex.NewWriter(ctx, draft), open: open}
	r.fold.cells, r.fold.ordering = make([][]byte, len(in.schema.Fields)), in.options.newOrdering()
	if r.index, err = keyindex.Open(ctx, draft, t.Runs); err != nil {
		return outcome, err
	}
	defer func() { _ = r.index.Close() }()
	if err = in.events.Each(r.take); err == nil {
		err = r.conclude()
	}
	if err == nil {
		outcome.Runs, err = r.entries.Finish()
	}
	outcome.Stale, outcome.Schema = r.fold.stale, in.schema
	return outcome, err
}

func (r *resolver) take(ranked, record []byte) error {
	key := withoutRank(ranked)
	repeats := bytes.Equal(key, r.key)
	if !repeats {
		if err := r.conclude(); err != nil {
			return err
		}
		if err := r.start(key); err != nil {
			return err
		}
	}
	var e mutation
	var row stagedAt
	if e.parse(record); e.action == put {
		file, position := r.staged.Locate(e.place)
		row = stagedAt{r.added[file], position}
	}
	if r.options.Mode == Append && r.fold.base != noRow || r.options.Unordered && len(r.options.Precombine) == 0 && r.fold.base == stagedRow {
		return r.refuse(e.ordinal, row, repeats)
	}
	if err := r.fold.apply(&e, row); err != nil || e.ordinal%1024 != 0 {
		return err
	}
	return r.ctx.Err()
}

func (r *resolver) start(key []byte) (err error) {
	var found bool
	r.key, r.holder = append(r.key[:0], key...), nil
	if r.entry, found, err = r.index.Find(key); found && !r.entry.IsTombstone() {
		r.holder, err = r.Revision.FileOf(r.ctx, r.entry.Seq, r.entry.Row)
	}
	defers := r.options.Mode >= Upsert
	switch r.marked = found && r.entry.IsTombstone() && r.entry.Version >= r.TombstonesFrom; {
	case r.holder != nil && r.holder.Deleted.Contains(r.entry.Row): // the write has freed the key
		r.fold.reset(noRow, nil, false)
	case r.holder != nil:
		r.fold.reset(storedRow, r.entry.Order, defers)
	case r.marked:
		r.fold.reset(noRow, r.entry.Order, defers)
	default:
		r.fold.reset(noRow, nil, false)
	}
	return err
}

// conclude acts on the last state of the key at hand.
func (r *resolver) conclude() error {
	f := &r.fold
	switch {
	case f.images.isLone && f.images.isPreimage:
		return &RowError{Ordinal: f.images.ordinal, Err: errLonePreimage}
	case f.images.isLone:
		return &RowError{Ordinal: f.images.ordinal, Err: errLoneBeforeImage}
	case r.key == nil || f.base == storedRow && !f.patched:
		return nil
	case f.base == noRow:
		if r.holder != nil {
			r.holder.Deleted.Add(r.entry.Row)
		}
		if !isRanked(f.order) || r.marked && bytes.Equal(f.order, r.entry.Order) {
			return nil
		}
		return r.entries.Add(r.key, keyindex.Entry{Version: r.Revision.Version, Order: f.order})
	case f.patched || r.open != nil && r.holder != nil && r.mayBeSame():
		return r.open.add(f, r.holder, r.entry.Row)
	case r.holder != nil:
		r.holder.Replace(r.entry.Row)
		f.staged.file.Updates.Add(f.staged.position)
	}
	return r.entries.Add(r.key, keyindex.Entry{Seq: f.staged.file.Seq, Row: f.staged.position, Digest: f.digest, Order: f.order})
}

// mayBeSame reports whether the index fails to prove that the staged row differs from the stored one.
func (r *resolver) mayBeSame() bool {
	isComparable := r.holder.File.Written >= r.DigestsFrom
	return (r.fold.digest == r.entry.Digest || !isComparable) && bytes.Equal(r.fold.order, r.entry.Order)
}

// refuse reads back a row whose key an append may not add, to name that key.
func (r *resolver) refuse(ordinal int64, row stagedAt, repeats bool) error {
	staged := view.Relation{Projection: r.Shape, Files: []*view.ServedFile{r.Shape.Serve(row.file.File)}}
	b, err := staged.Row(r.ctx, view.NewRowID(0, row.position))
	if err != nil {
		return err
	}
	var values []string
	for _, column := range r.options.Key {
		n := &r.Shape.Layout.Columns[column]
		values = append(values, describeValue(n.Field.Name, &n.Field.Type, b.Columns[n.First].Value(0)))
	}
	return &RowError{Ordinal: ordinal, Err: &DuplicateKeyError{strings.Join(values, ", "), repeats}}
}
