package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/s3"
)

// abandonedAfter is how long a folder on S3 must be unchanged before an export from another machine counts as killed.
const abandonedAfter = time.Hour

// s3Folder is the destination of one export.
type s3Folder struct {
	s3.Path
	marker string // the name of this export's
}

// WriteS3Folder is WriteFolder on S3, where fill must put the objects of the given names. The cache only lends its folder.
func WriteS3Folder(ctx context.Context, root s3.Path, files *cache.Cache, names []string, fill func(*s3.Batch) error) error {
	f, batch := s3Folder{root, newMarkerName()}, &s3.Batch{Root: root, Cache: files}
	if _, _, err := f.leftovers(ctx); err != nil { // a marker must not spoil a whole folder, even briefly
		return err
	}
	err := f.Join(f.marker).Put(context.WithoutCancel(ctx), files, marker{Writer: thisProcess(), Files: names}.write)
	if err != nil {
		return err
	}
	if err = f.removeLeftovers(ctx); err == nil { // of two exports at once, at most one passes this
		err = fill(batch)
	}
	if err == nil {
		err = f.checkHoldsExactly(ctx, names)
	}
	if err != nil {
		if left := f.undo(ctx, batch); left != nil {
			return fmt.Errorf("%w; %w, marked as incomplete, and the next export there removes them", err, left)
		}
		return err
	}
	if err := f.Join(f.marker).Delete(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("%w; %s has all its files, but is marked as incomplete until %s is deleted", err, root, f.marker)
	}
	return nil
}

// undo deletes the new objects, and then the marker.
func (f s3Folder) undo(ctx context.Context, batch *s3.Batch) error {
	marker := f.Join(f.marker)
	isMarked, err := marker.IsObject(storage.CleanupContext(ctx))
	if err == nil && !isMarked {
		return nil // another export has taken over, and the same names may be its own by now
	}
	if err != nil || batch.Undo(ctx) != nil || marker.Delete(storage.CleanupContext(ctx)) != nil {
		return fmt.Errorf("some of the new files may be left in %s", f.Path)
	}
	return nil
}

// list returns the names of the objects at any depth, and the time of the last that is not this export's marker.
func (f s3Folder) list(ctx context.Context) (names []string, changed time.Time, _ error) {
	for page, err := range f.Walk(ctx) {
		if err != nil {
			return nil, changed, err
		}
		for _, e := range page {
			if names = append(names, e.Name); e.Name != f.marker && e.Modified.After(changed) {
				changed = e.Modified
			}
		}
	}
	return names, changed, nil
}

func (f s3Folder) leftovers(ctx context.Context) (files, markers []string, _ error) {
	const mostBytes = 256 << 20
	names, changed, err := f.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == f.marker })
	return leftovers(names, func(name string) (marker, bool, error) {
		text, err := f.Join(name).Read(ctx, mostBytes)
		if errors.Is(err, fs.ErrNotExist) { // its export has just ended
			return marker{}, false, nil
		}
		m := parseMarker(text)
		if err != nil || !m.Writer.hasEnded() && time.Since(changed) < abandonedAfter {
			return m, false, err
		}
		isStillThere, err := f.Join(name).IsObject(ctx) // the process may have ended by succeeding
		return m, isStillThere, err
	})
}

func (f s3Folder) removeLeftovers(ctx context.Context) error {
	files, markers, err := f.leftovers(ctx)
	if err != nil || len(markers) == 0 {
		return err
	}
	f.AbortUploads(ctx, func(string) bool { return true })
	if err := f.DeleteAll(ctx, files); err != nil {
		return err
	}
	return f.DeleteAll(ctx, markers)
}

func (f s3Folder) checkHoldsExactly(ctx context.Context, names []string) error {
	found, _, err := f.list(ctx)
	if err != nil {
		return err
	}
	isOurs := map[string]bool{f.marker: true}
	for _, name := range names {
		isOurs[name] = true
	}
	count := 0
	for _, name := range found {
		if isOurs[name] {
			count++
		} else if !isMarker(name) { // another export's, which gives way to this one
			return OccupiedError(name)
		}
	}
	if count < len(isOurs) {
		return fmt.Errorf("files were deleted from %s during the export; run it again", f.Path)
	}
	return nil
}
