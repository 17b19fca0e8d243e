package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// abandonedAfter is how long a folder must be unchanged before an export from another machine counts as killed.
const abandonedAfter = time.Hour

// folderExport writes a folder on a backend that is not a Stager.
type folderExport struct {
	*directBatch
	inProgress string // the name of this export's in-progress file
}

func (f folderExport) run(ctx context.Context, names []string, fill func() error) error {
	if _, _, err := f.leftovers(ctx); err != nil { // an in-progress file must not spoil a complete folder, even briefly
		return err
	}
	err := storage.Put(context.WithoutCancel(ctx), f.store, f.inProgress, storage.Exclusive, InProgress{Writer: thisProcess(), Files: names}.Write)
	if err != nil {
		return err
	}
	if err = f.removeLeftovers(ctx); err == nil { // of two exports at once, at most one passes this
		err = fill()
	}
	if err == nil {
		err = f.checkHoldsExactly(ctx, names)
	}
	if err != nil && !f.undo(ctx) {
		return fmt.Errorf("%w; %w, marked as incomplete, and the next export there removes them", err, f.someLeft())
	} else if err != nil {
		return err
	}
	if err := f.store.Delete(context.WithoutCancel(ctx), f.inProgress); err != nil {
		return fmt.Errorf("%w; %s has all its files, but is marked as incomplete until %s is deleted", err, f.store.Locate(""), f.inProgress)
	}
	return nil
}

func (f folderExport) add(ctx context.Context, file NewFile) error {
	err := f.Add(ctx, file)
	if errors.Is(err, fs.ErrExist) {
		return OccupiedError(file.Name)
	}
	return err
}

// undo deletes the new files and then the in-progress file, and reports whether it has left nothing.
func (f folderExport) undo(ctx context.Context) bool {
	ctx = storage.CleanupContext(ctx)
	isOurs, err := storage.IsFile(ctx, f.store, f.inProgress)
	// Without the in-progress file, another export has taken over, and files of the same names may belong to that export.
	return err == nil && (!isOurs || f.Undo(ctx) == nil && f.store.Delete(ctx, f.inProgress) == nil)
}

// list returns the folder's names, and the time of its last change other than this export's in-progress file.
func (f folderExport) list(ctx context.Context) (names []string, changed time.Time, _ error) {
	pages := func(yield func([]storage.Entry, error) bool) { yield(f.store.List(ctx, "")) }
	if flat, ok := storage.As[storage.Flat](f.store); ok {
		pages = flat.Walk(ctx)
	}
	for page, err := range pages {
		if localfs.IgnoreMissing(err) != nil {
			return nil, changed, err
		}
		for _, e := range page {
			if names = append(names, e.Name); e.Name != f.inProgress && e.Modified.After(changed) {
				changed = e.Modified
			}
		}
	}
	return names, changed, nil
}

func (f folderExport) leftovers(ctx context.Context) (files, inProgress []string, _ error) {
	const maxBytes = 256 << 20
	names, changed, err := f.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == f.inProgress })
	return Leftovers(names, func(name string) (InProgress, bool, error) {
		text, err := f.store.ReadFile(ctx, name, maxBytes)
		other := ParseInProgress(text)
		if err != nil || !other.Writer.hasEnded() && time.Since(changed) < abandonedAfter {
			return other, false, localfs.IgnoreMissing(err) // if the file is missing, its export has just ended
		}
		isStillThere, err := storage.IsFile(ctx, f.store, name) // the process may have ended by succeeding
		return other, isStillThere, err
	})
}

func (f folderExport) removeLeftovers(ctx context.Context) error {
	files, inProgress, err := f.leftovers(ctx)
	if err != nil || len(inProgress) == 0 {
		return err
	}
	if uploader, ok := storage.As[storage.Uploader](f.store); ok {
		uploader.AbortUploads(ctx, func(string) bool { return true })
	}
	if err := f.Remove(ctx, files); err != nil {
		return err
	}
	return f.Remove(ctx, inProgress)
}

func (f folderExport) checkHoldsExactly(ctx context.Context, names []string) error {
	found, _, err := f.list(ctx)
	if err != nil {
		return err
	}
	missing := map[string]bool{f.inProgress: true}
	for _, name := range names {
		missing[name] = true
	}
	for _, name := range found {
		if !missing[name] && !IsInProgress(name) { // an export that started later gives way to this export
			return OccupiedError(name)
		}
		delete(missing, name)
	}
	if len(missing) > 0 {
		return fmt.Errorf("files were deleted from %s during the export; run it again", f.store.Locate(""))
	}
	return nil
}
