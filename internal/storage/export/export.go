// Package export writes files outside a lake, on any backend. It overwrites nothing, takes back what it can after a
// failure, and if it is killed, leaves nothing that passes for data.
//
// A backend that is a [Stager] keeps files nameless until all are written. On any other backend the files of a folder
// appear one by one, beside an in-progress file that lists them. Parquet readers fail on that file, and the
// next export to the folder knows from it what to remove.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// NewFile is a file to export.
type NewFile struct {
	Name     string
	Modified time.Time // if zero, or if the backend cannot set it, the time of writing
	Fill     func(io.Writer) error
	// Check, if set, verifies a local copy of the contents before the file appears.
	Check func(*os.File) error
}

// AddFunc writes a file of an export. It is safe for concurrent use.
type AddFunc func(context.Context, NewFile) error

// Stager is a backend that can keep new files nameless. Its methods take the place of File, Folder and NewBatch.
type Stager interface {
	ExportFile(ctx context.Context, name string, fill func(io.Writer) error) error
	ExportFolder(fill func(AddFunc) error) error
	NewBatch(ctx context.Context, onLongWait func()) (Batch, error)
}

// File writes one whole, durable file. It fails with fs.ErrExist if the name is taken, and may fail with storage.ErrInDoubt.
func File(ctx context.Context, store storage.Store, name string, fill func(io.Writer) error) error {
	if stager, ok := store.(Stager); ok {
		return stager.ExportFile(ctx, name, fill)
	}
	err := checkFree(ctx, store, name) // only spares the work
	if err == nil {
		err = storage.Put(ctx, store, name, storage.Exclusive, fill)
	}
	if uploader, ok := storage.As[storage.Uploader](store); ok && err == nil {
		uploader.AbortUploadsOf(ctx, name) // the upload of a killed export can no longer be completed
	}
	return err
}

// Folder makes the store's root a durable folder with the named files. It calls write to add each, by its index in names.
// The root must be missing or empty, except for what a killed export has left. Otherwise the
// error is an OccupiedError, or fs.ErrExist if the root is taken in another way.
func Folder(ctx context.Context, store storage.Store, names []string, write func(ctx context.Context, i int, add AddFunc) error) error {
	writeAll := func(atOnce int, add AddFunc) error {
		return base.Parallel(ctx, len(names), atOnce, func(ctx context.Context, i int) error { return write(ctx, i, add) })
	}
	if stager, ok := store.(Stager); ok {
		return stager.ExportFolder(func(add AddFunc) error { return writeAll(1, add) })
	}
	if err := checkFree(ctx, store, ""); err != nil {
		return err
	}
	const parallelFiles, parallelFills = 32, 4 // a file may hold a row group in memory while it is filled, but not while it is sent
	filling := make(chan struct{}, parallelFills)
	f := folderExport{directBatch: &directBatch{store: store}, inProgress: NewInProgressName()}
	add := func(ctx context.Context, file NewFile) error {
		fill := file.Fill
		file.Fill = func(w io.Writer) error {
			filling <- struct{}{}
			defer func() { <-filling }()
			if err := ctx.Err(); err != nil {
				return err
			}
			return fill(w)
		}
		return f.add(ctx, file)
	}
	return f.run(ctx, names, func() error { return writeAll(parallelFiles, add) })
}

func checkFree(ctx context.Context, store storage.Store, name string) error {
	isTaken, err := storage.IsFile(ctx, store, name)
	if isTaken {
		return fs.ErrExist
	}
	return err
}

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

// Remove passes on a ctx that has ended, since each request still has its grace period.
func (b *directBatch) Remove(ctx context.Context, names []string) error {
	const parallelDeletes = 16
	remove := func(_ context.Context, i int) error { return b.store.Delete(ctx, names[i]) }
	return base.Parallel(context.WithoutCancel(ctx), len(names), parallelDeletes, remove)
}
