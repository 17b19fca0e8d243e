package read

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// StoredIndex names the key index of a leased version. Most reads need no index, so its runs are read only on demand.
type StoredIndex struct {
	table   *Table
	version meta.Commit
}

// storedIndex returns the index of a row folder, or nil unless the folder is a version of a table with a key.
func (t *Table) storedIndex(projection *view.Projection, f rowFolder) *StoredIndex {
	if f.kind != view.VersionFolder || len(projection.Key()) == 0 {
		return nil
	}
	return &StoredIndex{t, f.upTo}
}

// Store returns where the runs are.
func (x *StoredIndex) Store() storage.Store { return x.table.Tree.Store }

var errSalvaged = errors.New("a repair has dropped entries from the version's key index")

// Read returns the version's definition, and its runs, newest first. It fails unless they hold the key of every row.
func (x *StoredIndex) Read(ctx context.Context) (d meta.Definition, runs []meta.StackedRun, err error) {
	err = x.table.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if d, err = tx.Definition(entry, x.version.Definition); err == nil {
			runs, err = tx.Runs(entry, x.version)
		}
		return err
	})
	if slices.ContainsFunc(runs, func(r meta.StackedRun) bool { return r.Salvaged }) {
		err = errSalvaged
	}
	return d, runs, err
}
