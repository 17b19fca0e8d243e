package lake

import (
	"context"
	"os"

	"lakefs-mount/internal/storage/local"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// NewStaging returns a private lake in which a table can be built before it is committed to l. Its metadata is temporary, and its
// objects go into l's store, or for a dry run into a temporary store. end releases its leases and removes the temporary files.
func (l *Lake) NewStaging(ctx context.Context, isDryRun bool) (staging *Lake, end func(), err error) {
	dir, err := os.MkdirTemp("", "lakefs-mount-")
	if err != nil {
		return nil, nil, err
	}
	staging = &Lake{
		Dir: l.Dir, Store: l.Store, Leases: l.Leases, Sizes: l.Sizes, SortSizes: l.SortSizes, AutoCompaction: l.AutoCompaction, PendingLeases: new(lease.Holder),
	}
	if isDryRun {
		staging.Dir, staging.Store, staging.Leases = dir, local.Store(dir), lease.Folder(dir)
	}
	end = func() {
		staging.PendingLeases.Release()
		_ = os.RemoveAll(dir)
	}
	if err = meta.Create(ctx, dir); err == nil {
		staging.DB, err = meta.Open(dir)
	}
	if err != nil {
		end()
	}
	return staging, end, err
}
