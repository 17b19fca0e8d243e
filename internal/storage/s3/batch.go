package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// Batch is new objects in a folder that are of use only together. Put may be called from several goroutines.
type Batch struct {
	Root  Path
	Cache *cache.Cache // as for Path.Put

	mutex    sync.Mutex
	made     []Path
	doubtful int // these may be another writer's, so they stay
}

// Put adds an object, or fails with fs.ErrExist.
func (b *Batch) Put(ctx context.Context, name string, fill func(io.Writer) error) error {
	object := b.Root.Join(name)
	// To give up a request that is on its way would leave it in doubt.
	err := object.Put(context.WithoutCancel(ctx), b.Cache, func(w io.Writer) error { return cmp.Or(fill(w), ctx.Err()) })
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err == nil {
		b.made = append(b.made, object)
	} else if errors.Is(err, ErrInDoubt) {
		b.doubtful++
	}
	return err
}

// Undo deletes the objects, even if the context has ended. Its error says that some may be left.
func (b *Batch) Undo(ctx context.Context) error {
	const atOnce = 16
	deleting, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	deleting.SetLimit(atOnce)
	for i := 0; i < len(b.made) && failed.Err() == nil; i++ {
		deleting.Go(func() error { return b.made[i].Delete(storage.CleanupContext(ctx)) })
	}
	if deleting.Wait() != nil || b.doubtful > 0 {
		return fmt.Errorf("some of the new files may be left in %s", b.Root)
	}
	return nil
}
