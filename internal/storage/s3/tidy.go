package s3

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// DeleteAll deletes the objects of some names in a folder, and stops at the first failure.
func (p Path) DeleteAll(ctx context.Context, names []string) error {
	const atOnce = 16
	deleting, ctx := errgroup.WithContext(ctx)
	deleting.SetLimit(atOnce)
	for _, name := range names {
		deleting.Go(func() error { return p.Join(name).Delete(ctx) })
	}
	return deleting.Wait()
}

// AbortUploads frees the unfinished multipart uploads of some names in a folder. It does its best, as no reader sees them.
func (p Path) AbortUploads(ctx context.Context, isAbandoned func(name string) bool) {
	uploads, _ := p.unfinished(ctx)
	for name, ids := range uploads {
		for i := 0; i < len(ids) && isAbandoned(name); i++ {
			_ = p.Join(name).abort(ctx, ids[i])
		}
	}
}
