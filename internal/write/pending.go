package write

import (
	"context"
	"os"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
)

// startPending chooses where the write's objects go, and leases them so that vacuum spares them. A dry run throws them away.
func (t *Txn) startPending(ctx context.Context) error {
	l := t.Table.Lake
	if t.Options.DryRun {
		t.rehearse(ctx, storage.Discard{Store: l.Store}, os.TempDir())
		return nil
	}
	t.Pending, t.ScratchDir = storage.NewPending(ctx, l.Store, t.Start.Entry.StorageID), l.ScratchDir()
	if err := l.CheckOwnerOnce(ctx); err != nil {
		return err
	}
	return l.LeasePending(ctx, t.Pending)
}

func (t *Txn) rehearse(ctx context.Context, store storage.Store, scratchDir string) {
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
		t.rehearse(ctx, local.Store(t.dryRunDir), t.dryRunDir)
	}
	return err
}
