package keyindex

import (
	"context"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Lookup returns the index that readers use to find rows by key. Each use calls runsOf for the runs, newest first.
func Lookup(store storage.Store, runsOf func(context.Context) ([]manifest.IndexRun, error)) view.KeyIndex {
	return func(ctx context.Context, keys view.Keys, visit func(key []byte, seq int64, position uint32) error) error {
		runs, err := runsOf(ctx)
		if err != nil {
			return err
		}
		x, err := Open(ctx, store, runs)
		if err != nil {
			return err
		}
		defer func() { _ = x.Close() }()
		return keys(func(key []byte) error {
			e, found, err := x.Find(key)
			if !found || e.IsTombstone() {
				return err
			}
			return visit(key, e.Seq, e.Row)
		})
	}
}
