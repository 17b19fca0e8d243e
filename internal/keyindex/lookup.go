package keyindex

import (
	"context"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Lookup returns the index that readers use to find rows by key. Each use calls runsOf for the runs, newest first.
func Lookup(store storage.Store, runsOf func(context.Context) ([]manifest.IndexRun, error)) view.KeyIndex {
	return func(ctx context.Context) (view.OpenIndex, error) {
		runs, err := runsOf(ctx)
		if err != nil {
			return nil, err
		}
		return Open(ctx, store, runs)
	}
}

// RowOf implements view.OpenIndex.
func (x *Index) RowOf(key []byte) (seq int64, position uint32, found bool, err error) {
	e, found, err := x.Find(key)
	return e.Seq, e.Row, found && !e.IsTombstone(), err
}
