package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// Batch adds files to a folder whose readers see only the files that a log names, as in a Delta table. It ends with Close.
type Batch interface {
	// Add is an AddFunc. It never overwrites a file.
	Add(ctx context.Context, file NewFile) error
	// Place makes the new files visible and durable, and creates a subfolder for the log.
	Place(folder string) error
	// Undo removes the new files, even if ctx has ended. Its error says that some may be left.
	Undo(ctx context.Context) error
	// Remove durably deletes files of the folder, which may be missing.
	Remove(ctx context.Context, names []string) error
	Close()
}

// NewBatch starts a batch in the store's root. A Stager also locks the root against other batches, and calls onLongWait if that takes long.
func NewBatch(ctx context.Context, store storage.Store, onLongWait func()) (Batch, error) {
	if stager, ok := store.(Stager); ok {
		return stager.NewBatch(ctx, onLongWait)
	}
	return &directBatch{store: store}, nil
}

// directBatch writes each file under its final name at once.
type directBatch struct {
	store storage.Store

	mutex   sync.Mutex
	made    []string
	inDoubt bool // a file may have been written, but may also be another writer's, so it stays
}

func (b *directBatch) Add(ctx context.Context, file NewFile) error {
	// Giving up a request that is on its way would leave the file in doubt.
	err := storage.Put(context.WithoutCancel(ctx), b.store, file.Name, storage.Exclusive, func(w io.Writer) error {
		return cmp.Or(b.fill(w, file), ctx.Err())
	})
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.inDoubt = b.inDoubt || errors.Is(err, storage.ErrInDoubt); err == nil {
		b.made = append(b.made, file.Name)
	}
	return err
}

// fill keeps a local copy for the file's check, which would otherwise download what has just been sent.
func (b *directBatch) fill(w io.Writer, file NewFile) error {
	if file.Check == nil {
		return file.Fill(w)
	}
	dir, err := b.store.ScratchDir()
	if err != nil {
		return err
	}
	copied, err := localfs.Scratch(dir)
	if err != nil {
		return err
	}
	defer func() { _ = copied.Close() }()
	if err := file.Fill(io.MultiWriter(w, copied)); err != nil {
		return err
	}
	return file.Check(copied)
}

func (*directBatch) Place(string) error { return nil }
func (*directBatch) Close()             {}

func (b *directBatch) Undo(ctx context.Context) error {
	if b.Remove(storage.CleanupContext(ctx), b.made) != nil || b.inDoubt {
		return b.someLeft()
	}
	return nil
}

func (b *directBatch) someLeft() error {
	return fmt.Errorf("some of the new files may be left in %s", b.store.Locate(""))
}

func (b *directBatch) Remove(ctx context.Context, names []string) error {
	const parallelDeletes = 16
	deleting, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	deleting.SetLimit(parallelDeletes)
	for i := 0; i < len(names) && failed.Err() == nil; i++ {
		deleting.Go(func() error { return b.store.Delete(ctx, names[i]) })
	}
	return deleting.Wait()
}
