package write

import (
	"context"
	"errors"
	"os"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/inline"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Txn is one write to one table. It checks the write's conditions, owns its pending objects and the
// table's write lock, and commits an Effect. It is for one goroutine.
type Txn struct {
	Table   *lake.Table
	Options Options
	// Record is what the commit will say of itself: its operation, sources and predicate.
	Record meta.Commit

	// Run sets these three.
	Start      State            // the table before the operation began its work
	Pending    *storage.Pending // the objects that the operation writes; vacuum spares them
	ScratchDir string

	joint          *Joint      // set if the write is part of a joint commit
	newEntry       *meta.Table // of the table that the write creates
	byName         bool        // the write depends on the table's name, as a drop or a SQL statement does, so a concurrent rename fails it
	locksFirst     bool        // Run takes the lock before it reads the table
	allowsAttached bool
	script         string         // see InScript
	buffer         *inline.Buffer // under Pending, unless the objects must be files
	lastFieldID    int32          // see LastFieldID
	dryRunDir      string
	preview        *Preview // of a dry run that has read input
	unlock         func()   // set while the write holds the table's lock
}

// NewTxn starts a write to a table that exists.
func NewTxn(table *lake.Table, operation string, options Options) *Txn {
	return &Txn{Table: table, Options: options, Record: meta.Commit{Operation: operation}}
}

// NewCreateTxn starts the write that creates a table with a first version. attachment is nil unless the table is attached.
func NewCreateTxn(table *lake.Table, first int64, attachment *meta.Attachment, options Options) *Txn {
	t := NewTxn(table, lake.OpCreate, options)
	t.newEntry = &meta.Table{ID: table.ID, StorageID: table.ID, Name: table.Name, Head: first - 1, First: first, Horizon: first, Attachment: attachment}
	return t
}

// Run calls the operation, unless the write is a repeat or its conditions fail already. Afterwards it
// releases the lock, and deletes the pending objects unless a commit may have named them. In a joint commit, Joint.Run does that.
func (t *Txn) Run(ctx context.Context, operation func(context.Context) (Result, error)) (Result, error) {
	defer t.Unlock()
	if err := t.Options.check(); err != nil {
		return Result{}, err
	}
	if t.joint == nil {
		var done func()
		ctx, done = lake.Reading(kv.Fenced(ctx))
		defer done()
	}
	t.script = scriptOf(ctx)
	t.Table.Lake.ExpectLease()
	if t.locksFirst {
		if err := t.Lock(ctx); err != nil {
			return Result{}, err
		}
	}
	if err := t.readStart(ctx); err != nil {
		return Result{}, err
	} else if t.Start.Repeats != nil {
		return t.Repeat(ctx, *t.Start.Repeats)
	}
	if err := t.startPending(ctx); err != nil {
		return Result{}, err
	}
	if t.newEntry != nil && t.joint == nil {
		defer noticeNewLake(t.Table.Lake, t.Options, t.Options.DryRun)()
	}
	result, err := operation(ctx)
	if err == nil && t.preview != nil {
		result.Preview = t.preview
	}
	committed := err == nil && !result.Repeated && !result.Unchanged && !result.DryRun
	if t.joint != nil {
		t.joint.atEnd(func(mayExist bool) { t.cleanUp(ctx, committed && mayExist) })
	} else {
		t.cleanUp(ctx, committed || errors.Is(err, lake.ErrOutcomeUnknown))
	}
	return result, err
}

func (t *Txn) cleanUp(ctx context.Context, keepsObjects bool) {
	if !keepsObjects {
		t.Pending.Discard(ctx)
	}
	_ = os.RemoveAll(t.dryRunDir)
}

func (t *Txn) readStart(ctx context.Context) (err error) {
	t.Start, err = meta.Query(ctx, t.Table.Lake, t.Inspect)
	return err
}

// Lock keeps the table's other writers from committing until Unlock. The write may hold the lock already.
// A create needs no lock, as nobody else knows its table, and a dry run commits nothing.
func (t *Txn) Lock(ctx context.Context) (err error) {
	switch {
	case t.unlock != nil || t.newEntry != nil || t.Options.DryRun:
	case t.joint != nil:
		err = t.joint.Lock(ctx, t.Table.ID)
	default:
		t.unlock, err = t.Table.Lake.Lock(ctx, t.Table.ID)
	}
	return err
}

// LockCompaction keeps the table's other compactions and purges waiting until unlock is called. A dry run needs no lock.
func (t *Txn) LockCompaction(ctx context.Context) (unlock func(), err error) {
	if t.Options.DryRun {
		return func() {}, nil
	}
	return t.Table.Lake.Lock(ctx, t.Table.ID+lake.CompactionLock)
}

// Unlock releases the table's write lock, if the write holds it.
func (t *Txn) Unlock() {
	if t.unlock != nil {
		t.unlock()
		t.unlock = nil
	}
}

// Repeat returns the result of an earlier write. That write may have been killed before its commit was durable, so Repeat syncs.
func (t *Txn) Repeat(ctx context.Context, first meta.Commit) (Result, error) {
	if !t.Options.DryRun {
		if err := t.Table.Lake.WaitForCommits(ctx); err != nil {
			return Result{}, err
		}
	}
	return ResultOf(first, t.Options, true), nil
}

// noticeNewLake returns a function for the end of a write. It tells the user if the write has made a lake, as its folder may be a misspelling.
func noticeNewLake(l *lake.Lake, options Options, wouldCreate bool) (atEnd func()) {
	wasLake := lake.IsLake(l.Dir)
	return func() {
		switch {
		case wasLake:
		case lake.IsLake(l.Dir):
			options.Noticef("started a new lake in %s", l.Dir)
		case wouldCreate:
			options.Noticef("this would start a new lake in %s", l.Dir)
		}
	}
}

// startPending chooses where the write's objects go, and leases them so that vacuum spares them. A dry run throws them away.
func (t *Txn) startPending(ctx context.Context) error {
	l := t.Table.Lake
	if t.Options.DryRun {
		t.dryRunIn(ctx, storage.Discard{Store: l.Store}, os.TempDir())
		return nil
	}
	t.Pending, t.ScratchDir = storage.NewPending(ctx, t.pendingStore(), t.Start.Entry.StorageID), l.ScratchDir()
	if err := l.CheckOwnerOnce(ctx); err != nil {
		return err
	}
	return l.LeasePending(ctx, t.Pending)
}

func (t *Txn) dryRunIn(ctx context.Context, store storage.Store, scratchDir string) {
	t.Pending, t.ScratchDir = storage.NewPending(ctx, storage.Overlay{Store: store, Real: t.Table.Lake.Store}, t.Table.ID), scratchDir
}

// Projection returns how a definition shows the table's files, the pending ones included.
func (t *Txn) Projection(d meta.Definition) (*view.Projection, error) {
	return view.NewProjection(read.ViewOf(t.Table.ID, d, t.Pending), view.VersionFolder)
}

// NewSorter returns a sorter that spills to the write's scratch folder.
func (t *Txn) NewSorter() *spill.Sorter {
	return &spill.Sorter{Dir: t.ScratchDir, Sizes: t.Table.Lake.SortSizes}
}

// FileOptions returns the settings for writing pending files and index runs under a definition, whose columns have a layout.
func (t *Txn) FileOptions(d meta.Definition, layout *batch.Layout) keyed.Options {
	l := t.Table.Lake
	return keyed.Options{
		Key: d.ColumnsOf(d.Key), Precombine: d.ColumnsOf(d.Precombine), Sort: l.SortSizes,
		Stage: stage.Options{Pending: t.Pending, ScratchDir: t.ScratchDir, Table: layout, PartitionBy: partitionLeaves(d, layout), Sizes: l.SizesFor(d)},
	}
}

func partitionLeaves(d meta.Definition, layout *batch.Layout) (leaves []int) {
	for _, column := range d.ColumnsOf(d.PartitionColumns()) {
		leaves = append(leaves, layout.Columns[column].First)
	}
	return leaves
}

// KeepDryRunFiles makes a dry run write its objects to a temporary folder, for an operation that reads them back.
func (t *Txn) KeepDryRunFiles(ctx context.Context) (err error) {
	if !t.Options.DryRun || t.dryRunDir != "" {
		return nil
	}
	if t.dryRunDir, err = os.MkdirTemp("", "lakefs-mount-"); err == nil {
		t.dryRunIn(ctx, local.Store(t.dryRunDir), t.dryRunDir)
	}
	return err
}
