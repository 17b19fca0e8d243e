package external

import (
	"context"
	"fmt"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// Attach creates a table that shows a Delta Lake, Hudi or Iceberg table and follows its commits. Nothing is copied.
//
// The source is not mirrored into the lake's metadata. A mirror would cost the whole history at the start, need the right to write in
// order to read, and go stale when the source is vacuumed or rolled back. Only an instant index is stored.
type Attach struct {
	Path        string // a local path or a URL: a table's folder, or one of Iceberg's metadata files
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
		if tree.Settings.IsShared() && !backends.IsURL(op.Path) {
			options.Noticef("%s is a folder of this machine, and the lake's other machines can read the table only if they have it at that path", source.Path)
		}
		return txn.Commit(ctx, write.NoFiles, func(h write.Head) (write.Effect, error) {
			e := h.NoEffect()
			e.Definition.Schema = newest.Rows.Schema() // shown when the source cannot be read
			return e, nil
		})
	})
	if err != nil {
		return result, err
	}
	if format, _ := formatNamed(source.Format); format.usesInstantIndex && !result.DryRun && !result.Repeated {
		// This stores the instant index now; after a failure, the next reader does. The user has had the source's notices.
		_, _ = tree.Attachments.Open(base.WithNotice(ctx, func(string) {}), from.table)
	}
	result.Version, result.Rows = newest.Commit.Version, newest.Commit.Rows
	return result, nil
}

// open reads the source as a table that has a name but is not in the lake yet.
func (op Attach) open(ctx context.Context, tree *read.Tree, name string, options write.Options) (state tableState, err error) {
	if err := lake.CheckName(name, "table"); err != nil {
		return state, err
	}
	tree.NoticeOtherFiles(options.Noticef)
	from, err := sourceAt(op.Path, "", tree.CacheFiles.Load)
	if err != nil {
		return state, err
	}
	format, err := detectFormat(ctx, from, op.Path)
	switch {
	case err != nil:
		return state, err
	case backends.Contains(from.folder.Store(), local.Store(tree.Dir)):
		return state, fmt.Errorf("the lake %s is inside the source, which is never written to; choose a lake outside it", tree.Dir)
	case op.MetaColumns && !format.hasMetaColumns:
		return state, fmt.Errorf("%s is in the %s format, and only a Hudi table has meta columns; leave out --meta-columns", op.Path, format.title)
	}
	table := tree.Reader(tree.NewTable(name))
	table.Attachment = &meta.Attachment{Format: format.name, Path: from.String(), MetaColumns: op.MetaColumns}
	reading := tablelog.Options{InstantIndex: new(tablelog.MemoryInstantIndex)}
	return currentState(base.WithNotice(ctx, options.Notice), table, newAttachedTable(table, format, from, reading))
}
