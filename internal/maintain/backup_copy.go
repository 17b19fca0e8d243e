package maintain

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage"
)

// copyFamily copies the objects of a family that the destination lacks, and verifies the copies.
func (b *backup) copyFamily(ctx context.Context, storageID string) error {
	family, err := inventory.LoadFamily(ctx, b.copied, storageID)
	if err != nil {
		return err
	}
	needs, err := family.Needs(ctx)
	if err != nil {
		return err
	}
	has, err := b.alreadyHas(ctx, storageID)
	if err != nil {
		return err
	}
	b.Tables, b.Files = b.Tables+len(family.Tables), b.Files+len(needs.Objects)
	copied := b.Copied
	if err := b.copyObjects(ctx, slices.Collect(maps.Keys(needs.Objects)), has); err != nil || b.Copied == copied {
		return err
	}
	faults, err := check.Objects(ctx, family.Tables, b.to.Lake.Store, has)
	for _, fault := range faults {
		if fault.Object != "" {
			_ = b.to.Lake.Store.Delete(ctx, fault.Object) // the last backup may name it, and the next would take it for sound
		}
	}
	if err == nil && len(faults) > 0 {
		err = lake.Errorf(lake.ErrDamaged, "the lake's file %s is damaged (%s), so the backup stays as it was; run: lakefs-mount check %s",
			faults[0].Object, faults[0].Problem, shellescape.Quote(b.from.Lake.Dir))
	}
	if err != nil {
		return err
	}
	return b.to.Lake.Store.Sync(ctx, storageID)
}

// alreadyHas returns the objects of the last backup that are still there at full size. Any other object may be a copy that
// was cut short.
func (b *backup) alreadyHas(ctx context.Context, storageID string) (map[string]bool, error) {
	needed, err := inventory.NeededObjects(ctx, b.to.DB, storageID)
	if err != nil || len(needed) == 0 {
		return nil, err
	}
	names, err := storage.Names(ctx, b.to.Lake.Store, storageID)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !needed[name] })
	has := map[string]bool{}
	return has, base.Parallel(ctx, len(names), storage.ParallelRequests, func(ctx context.Context, i int) error {
		size, err := storage.SizeOf(ctx, b.to.Lake.Store, names[i])
		if err != nil {
			return err
		}
		whole, err := storage.SizeOf(ctx, b.from.Lake.Store, names[i]) // the lake need not have it any more
		if errors.Is(err, lake.ErrUnavailable) {
			return err
		}
		b.mutex.Lock()
		defer b.mutex.Unlock()
		has[names[i]] = size >= whole
		return nil
	})
}

// A copy of a large object takes a whole buffer from the budget. Small objects take less, so more of them hide the round trips.
const (
	parallelCopies                   = 32
	copyBufferBytes, copyBudgetBytes = 4 << 20, 32 << 20
)

func (b *backup) copyObjects(ctx context.Context, names []string, has map[string]bool) error {
	budget := semaphore.NewWeighted(copyBudgetBytes)
	advance := base.CountProgress(b.progress, int64(len(names)))
	return base.Parallel(ctx, len(names), parallelCopies, func(_ context.Context, i int) error { // a copy that has begun is finished
		defer advance(1)
		if has[names[i]] {
			return nil
		}
		size, err := copyObject(ctx, b.from.Lake.Store, b.to.Lake.Store, names[i], budget)
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.Copied, b.Bytes = b.Copied+1, b.Bytes+size
		return err
	})
}

func copyObject(ctx context.Context, from, to storage.Store, name string, budget *semaphore.Weighted) (size int64, err error) {
	object, err := from.Open(storage.WithFirstRead(ctx, storage.Range{Size: storage.SmallBytes}), name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, lake.Errorf(lake.ErrDamaged, "the lake's file %s is missing, so the backup stays as it was; run lakefs-mount check on the lake", name)
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = object.Close() }()
	bufferBytes := min(object.Size()+1, copyBufferBytes)
	if err := budget.Acquire(ctx, bufferBytes); err != nil {
		return 0, err
	}
	defer budget.Release(bufferBytes)
	w, err := to.Create(ctx, name, storage.WriteOptions{})
	if errors.Is(err, fs.ErrExist) {
		if err = to.Delete(ctx, name); err == nil {
			w, err = to.Create(ctx, name, storage.WriteOptions{})
		}
	}
	if err != nil {
		return 0, err
	}
	if size, err = io.CopyBuffer(w, io.NewSectionReader(object, 0, object.Size()), make([]byte, bufferBytes)); err != nil {
		w.Abort()
	} else {
		err = w.Commit()
	}
	if err != nil {
		_ = to.Delete(storage.CleanupContext(ctx), name) // the last backup may name it, and would take it for whole
	}
	return size, err
}
