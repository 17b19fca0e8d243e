package external

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/hudi"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

const formatHudi = "hudi"

// Attach makes a table that shows a Delta Lake or Hudi table, and follows its commits. Nothing is copied, and the source is never written to.
//
// The source is not mirrored into the metadata. A mirror would cost the whole history at the start, need
// the right to write in order to read, and go stale when the source is vacuumed or rolled back.
type Attach struct {
	Path        string // a local folder or a URL
	MetaColumns bool   // show the _hoodie_ columns of a Hudi table
}

// Run commits the operation. The result has the source's newest version.
func (op Attach) Run(ctx context.Context, tree *read.Tree, name string, options write.Options) (write.Result, error) {
	defer tree.CleanupIfNotCreated()()
	defer tree.RemoveCacheIfNotCreated()
	from, err := op.open(ctx, tree, name, options)
	if err != nil {
		return write.Result{}, err
	}
	newest, err := from.Snapshot(lake.Latest)
	if err != nil {
		return write.Result{}, err
	}
	source := from.table.Attachment
	txn := write.NewCreateTxn(from.table.Table, 0, source, options)
	txn.Record.Operation, txn.Record.Sources = lake.OpAttach, []string{op.Path}
	result, err := txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		if tree.Settings.IsShared() && !foreign.IsURL(op.Path) {
			options.Noticef("%s is a folder of this machine, and the lake's other machines can read the table only if they have it at that path", source.Path)
		}
		return txn.Commit(ctx, write.NoFiles, func(h write.Head) (write.Effect, error) {
			e := h.NoEffect()
			e.Definition.Schema = newest.Rows.Schema() // for when the source cannot be read
			return e, nil
		})
	})
	if err != nil {
		return result, err
	}
	if source.Format == formatHudi && !result.DryRun && !result.Repeated {
		_, _ = tree.Attachments.Open(ctx, from.table) // stores the numbers of its commits, as any later reader would
	}
	result.Version, result.Rows = newest.Commit.Version, newest.Commit.Rows
	return result, nil
}

// open reads the source as it is now, as a table that has a name but is not in the lake yet.
func (op Attach) open(ctx context.Context, tree *read.Tree, name string, options write.Options) (a tableState, err error) {
	if err := lake.CheckName(name, "table"); err != nil {
		return a, err
	}
	tree.NoticeOtherFiles(options.Noticef)
	folder, err := tree.FolderAt(op.Path)
	if err != nil {
		return a, err
	}
	source, err := detectFormat(ctx, folder, op.Path)
	switch {
	case err != nil:
		return a, err
	case folder.Contains(foreign.Local(tree.Dir)):
		return a, fmt.Errorf("the lake %s is inside the source, which is never written to; choose a lake outside it", tree.Dir)
	case op.MetaColumns && source.Format != formatHudi:
		return a, fmt.Errorf("%s is a Delta table, and only a Hudi table has meta columns; leave out --meta-columns", op.Path)
	}
	table := tree.Reader(tree.NewTable(name))
	source.MetaColumns, table.Attachment = op.MetaColumns, source
	return currentState(ctx, table, newAttachedTable(table, folder, new(foreign.MemoryInstantIndex)))
}

// detectFormat tells the format of a folder, which the user has given as a path.
func detectFormat(ctx context.Context, folder foreign.Folder, path string) (*meta.Attachment, error) {
	// A table that has been converted keeps its old metadata, and one that is synced to Delta is read through that.
	for _, known := range [][2]string{{delta.LogDir, read.FormatDelta}, {hudi.MetaDir, formatHudi}} {
		if has, err := folder.HasFolder(ctx, known[0]); has || err != nil {
			return &meta.Attachment{Format: known[1], Path: folder.String()}, err
		}
	}
	if isMissing(ctx, folder) {
		return nil, lake.NotFound("%s does not exist; give the folder of a Delta or Hudi table", path)
	}
	return nil, fmt.Errorf("%s is not a Delta or Hudi table, as it has neither %s nor %s; give the folder that has one, or load plain files with create",
		path, delta.LogDir, hudi.MetaDir)
}

// isMissing is false if that cannot be told.
func isMissing(ctx context.Context, folder foreign.Folder) bool {
	if has, err := folder.HasFolder(ctx, "."); has || err != nil {
		return false
	}
	_, err := folder.Stamp(ctx, ".") // it may be a file
	return foreign.IsMissing(err)
}

// newAttachedTable returns a new reader of the table's source.
func newAttachedTable(t *read.Table, folder foreign.Folder, ledger foreign.InstantIndex) *attached.Table {
	l, reader := t.Lake, delta.NewReader(folder)
	if t.Attachment.Format == formatHudi {
		reader = hudi.NewReader(folder, hudi.Options{ShowsMetaColumns: t.Attachment.MetaColumns, InstantIndex: ledger, Cache: t.Tree.Cache()})
	}
	return &attached.Table{ID: t.ID, Source: folder, Reader: reader, Cache: t.Tree.Cache(), NewSorter: func() *spill.Sorter {
		dir, _ := l.CacheFiles.Load().Dir() // unlike the lake, it can be written to; if not, the sorter says so
		return &spill.Sorter{Dir: dir, Sizes: l.SortSizes}
	}}
}

// Open returns an attached table with every commit that has returned.
func (f *Attachments) Open(ctx context.Context, t *read.Table) (read.Attached, error) {
	return f.open(ctx, t)
}

// Attachments implements read.Attachments. It keeps a reader for each attached table that has been read, so that only new commits are read again.
type Attachments struct {
	byID sync.Map // of *attached.Table
}

func (f *Attachments) open(ctx context.Context, t *read.Table) (tableState, error) {
	follower, found := f.byID.Load(t.ID)
	if !found {
		folder, err := t.Lake.FolderAt(t.Attachment.Path)
		if err != nil {
			return tableState{}, err
		}
		follower, _ = f.byID.LoadOrStore(t.ID, newAttachedTable(t, folder, &storedInstantIndex{Table: t.Table}))
	}
	return currentState(ctx, t, follower.(*attached.Table))
}

func currentState(ctx context.Context, t *read.Table, follower *attached.Table) (tableState, error) {
	history, err := follower.Current(ctx)
	if errors.As(err, new(*view.ExternalFileError)) && isMissing(ctx, follower.Source) {
		err = fmt.Errorf("the source of %s, %s, is missing; bring it back, or drop the table", t.Name, t.Attachment.Path)
	}
	return tableState{history, ctx, t}, err
}
