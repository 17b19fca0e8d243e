// Package export writes files outside a lake, on any backend. It overwrites nothing, takes back what it can after a
// failure, and if it is killed, leaves nothing that passes for data.
//
// A backend that is a [Stager] keeps files nameless until all are written. On any other backend the files of a folder
// appear one by one, beside an in-progress file that lists them. Parquet readers fail on that file, and the
// next export to the folder knows from it what to remove.
package export

import (
	"context"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/storage"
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
		writing, ctx := errgroup.WithContext(ctx)
		writing.SetLimit(atOnce)
		for i := range names {
			writing.Go(func() error { return write(ctx, i, add) })
		}
		return writing.Wait()
	}
	if stager, ok := store.(Stager); ok {
		return stager.ExportFolder(func(add AddFunc) error { return writeAll(1, add) })
	}
	if err := checkFree(ctx, store, ""); err != nil {
		return err
	}
	const parallelFiles = 4 // each may hold a row group in memory
	f := folderExport{directBatch: &directBatch{store: store}, inProgress: NewInProgressName()}
	return f.run(ctx, names, func() error { return writeAll(parallelFiles, f.add) })
}

func checkFree(ctx context.Context, store storage.Store, name string) error {
	isTaken, err := storage.IsFile(ctx, store, name)
	if isTaken {
		return fs.ErrExist
	}
	return err
}
