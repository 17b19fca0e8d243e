package publish

import (
	"context"
	"fmt"
	"slices"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

// destination is the Delta table's folder during one export.
type destination struct {
	*Options
	name        string // as the user gave it
	folder      foreign.Folder
	batch       export.Batch // the new data files
	isCommitted bool         // true also if the commit is in doubt

	log       []storage.Entry // the files of the log at the start
	announced string          // the name of this export's pending list, if it has one
}

// refuse returns the error for a folder that cannot be published to.
func (d *destination) refuse(format string, args ...any) error {
	return lake.Errorf(lake.ErrExists, "%s %s, or export to another folder", d.name, fmt.Sprintf(format, args...))
}

// open locks the folder, if its backend has locks. Otherwise only the log stops the second of two concurrent exports.
func (d *destination) open(ctx context.Context) error {
	if !d.folder.IsRemote() {
		d.folder = foreign.Local(localfs.RealPath(d.folder.String()))
	}
	isFile, err := storage.IsFile(ctx, d.folder.Store(), "")
	if err != nil {
		return err
	} else if isFile {
		return d.refuse("is not a folder; remove it")
	}
	if d.batch, err = export.NewBatch(ctx, d.folder.Store(), func() { d.notice("waiting for another export to %s", d.name) }); err != nil {
		return fmt.Errorf("cannot write to %s: %w", d.name, err)
	}
	return nil
}

// removeData deletes data files, and the unfinished uploads that a killed export has left under their names.
func (d *destination) removeData(ctx context.Context, names []string) error {
	if uploader, ok := storage.As[storage.Uploader](d.folder.Store()); ok && len(names) > 0 {
		sorted := slices.Sorted(slices.Values(names))
		uploader.AbortUploads(ctx, func(name string) bool {
			_, found := slices.BinarySearch(sorted, name)
			return found
		})
	}
	return d.batch.Remove(ctx, names)
}

// close removes the new files, unless they were committed.
func (d *destination) close(ctx context.Context) {
	defer d.batch.Close()
	if d.isCommitted {
		return
	}
	if err := d.batch.Undo(ctx); err != nil {
		d.notice("%v; they are never used, and the next export or a Delta engine's VACUUM frees them", err)
	}
}
