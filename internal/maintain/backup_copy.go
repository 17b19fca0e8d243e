package maintain

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// copyTable copies the objects of a table that the destination lacks, and verifies the copies.
func (b *backup) copyTable(ctx context.Context, entry meta.Table) error {
	table, err := inventory.Load(ctx, b.copied, entry)
	if err != nil {
		return err
	}
	needs, err := table.Needs(ctx)
	if err != nil {
		return err
	}
	has, err := b.alreadyHas(ctx, entry)
	if err != nil {
		return err
	}
	b.Tables, b.Files = b.Tables+1, b.Files+len(needs.Objects)
	copied := b.Copied
	if err := b.copyObjects(ctx, slices.Collect(maps.Keys(needs.Objects)), has); err != nil || b.Copied == copied {
		return err
	}
	faults, err := check.Objects(ctx, table, b.to.Lake.Store, has)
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
	return b.to.Lake.Store.Sync(ctx, entry.ID)
}

// alreadyHas returns the objects of the last backup that are still there at full size. Any other object may be a copy that
// was cut short.
func (b *backup) alreadyHas(ctx context.Context, entry meta.Table) (map[string]bool, error) {
	needed, err := inventory.NeededObjects(ctx, b.to.DB, entry)
	if err != nil || len(needed) == 0 {
		return nil, err
	}
	names, err := storage.Names(ctx, b.to.Lake.Store, entry.ID)
	has := map[string]bool{}
	for _, name := range names {
		if !needed[name] {
			continue
		}
		size, err := storage.SizeOf(ctx, b.to.Lake.Store, name)
		if err != nil {
			return nil, err
		}
		whole, err := storage.SizeOf(ctx, b.from.Lake.Store, name) // the lake need not have it any more
		if errors.Is(err, lake.ErrUnavailable) {
			return nil, err
		}
		has[name] = size >= whole
	}
	return has, err
}

func (b *backup) copyObjects(ctx context.Context, names []string, has map[string]bool) error {
	const parallelCopies = 8
	advance := base.CountProgress(b.progress, int64(len(names)))
	return base.Parallel(ctx, len(names), parallelCopies, func(_ context.Context, i int) error { // a copy that has begun is finished
		defer advance(1)
		if has[names[i]] {
			return nil
		}
		size, err := copyObject(ctx, b.from.Lake.Store, b.to.Lake.Store, names[i])
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.Copied, b.Bytes = b.Copied+1, b.Bytes+size
		return err
	})
}

func copyObject(ctx context.Context, from, to storage.Store, name string) (size int64, err error) {
	object, err := from.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, lake.Errorf(lake.ErrDamaged, "the lake's file %s is missing, so the backup stays as it was; run lakefs-mount check on the lake", name)
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = object.Close() }()
	w, err := to.Create(ctx, name, storage.WriteOptions{})
	if errors.Is(err, fs.ErrExist) {
		if err = to.Delete(ctx, name); err == nil {
			w, err = to.Create(ctx, name, storage.WriteOptions{})
		}
	}
	if err != nil {
		return 0, err
	}
	if size, err = io.CopyBuffer(w, io.NewSectionReader(object, 0, object.Size()), make([]byte, min(object.Size()+1, 4<<20))); err != nil {
		w.Abort()
	} else {
		err = w.Commit()
	}
	if err != nil {
		_ = to.Delete(storage.CleanupContext(ctx), name) // the last backup may name it, and would take it for whole
	}
	return size, err
}
