package edit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Files is what a commit records about data files.
type Files struct {
	Ended   []manifest.Entry
	Added   []manifest.File      // new files, and the new state of each ended file that still has rows
	Changes []manifest.Selection // first the rows that left, then those that came
}

// SetTime gives the commit's time to the changes, and to the files that have none yet.
func (f *Files) SetTime(micros int64) {
	for i := range f.Added {
		f.Added[i].Time = cmp.Or(f.Added[i].Time, micros)
	}
	for i := range f.Changes {
		f.Changes[i].Time, f.Changes[i].File.Time = micros, cmp.Or(f.Changes[i].File.Time, micros)
	}
}

// Objects returns the names of the objects that the added files and the changes need.
func (f *Files) Objects() map[string]bool {
	names := map[string]bool{}
	note := func(name string) { names[name] = true }
	for _, file := range f.Added {
		manifest.Whole(file, "").Objects(note)
	}
	for _, change := range f.Changes {
		change.Objects(note)
	}
	return names
}

type revisionWriter struct {
	*Revision
	Files
	ctx        context.Context
	projection *view.Projection
	bitmaps    *view.BitmapWriter
}

// Write writes the deletion vectors and the bitmaps of the changes. It rewrites a staged file that has unused rows, and with
// onWrite also a stored or adopted file that has lost rows. Rewritten files get the projection's schema.
func (r *Revision) Write(ctx context.Context, projection *view.Projection, onWrite bool) (Files, error) {
	w := &revisionWriter{Revision: r, ctx: ctx, projection: projection, bitmaps: view.NewBitmapWriter(r.Pending)}
	wants := func(seq int64) []storage.Want {
		if f := r.stored[seq]; onWrite && f != nil && f.deletedRows()+count(&f.Replaced) > 0 && f.deletedRows()+count(&f.Replaced) < f.File.Rows {
			return view.AllColumns.Entry(f.Entry)
		}
		return nil
	}
	for _, seq := range storage.Prefetching(ctx, r.Pending, slices.Sorted(maps.Keys(r.stored)), wants) {
		if f := r.stored[seq]; f != nil {
			if err := w.storedFile(f, onWrite); err != nil {
				return Files{}, err
			}
		}
	}
	for _, f := range r.added {
		if err := w.newFile(f, onWrite); err != nil {
			return Files{}, err
		}
	}
	return w.Files, w.bitmaps.Close()
}

func (w *revisionWriter) storedFile(f *StoredFile, onWrite bool) error {
	deleted, replaced := f.deletedRows(), count(&f.Replaced)
	if deleted+replaced == 0 {
		return nil
	}
	if f.cleared && deleted > 0 && deleted < f.File.Rows { // FileOf has loaded f.removed
		f.Deleted = *roaring.Flip(roaring.FastOr(f.removed, &f.kept, &f.Replaced), 0, uint64(f.File.Rows+count(f.removed)))
	}
	w.Ended = append(w.Ended, f.Entry)
	if err := w.change(f.File, manifest.Delete, deleted, &f.Deleted); err != nil {
		return err
	}
	if err := w.change(f.File, manifest.Preimage, replaced, &f.Replaced); err != nil || deleted+replaced == f.File.Rows {
		return err
	}

	rest := f.File
	rest.Rows, rest.Revised = rest.Rows-deleted-replaced, w.Version
	var err error
	if removed := roaring.Or(&f.Deleted, &f.Replaced); onWrite {
		err = w.bitmaps.Rewrite(w.ctx, w.projection, &rest, roaring.Or(f.removed, removed))
	} else {
		rest.Bitmap, err = w.bitmaps.Extend(w.ctx, rest.Bitmap, removed)
	}
	w.Added = append(w.Added, rest)
	return err
}

func (w *revisionWriter) newFile(f *NewFile, onWrite bool) (err error) {
	kept, updates := f.File, count(&f.Updates)
	if kept.Rows -= count(&f.Unused); kept.Rows == 0 {
		return nil
	}
	if f.tracking != nil {
		if err := w.bitmaps.WriteTracking(w.ctx, &kept, f.tracking); err != nil {
			return err
		}
	}
	absent := f.absent()
	inserts := roaring.Flip(roaring.Or(absent, &f.Updates), 0, uint64(kept.Rows+count(absent)))
	switch isAdopted, hasUnused := f.removed != nil, kept.Rows < f.Rows; {
	case hasUnused && !isAdopted, onWrite && (hasUnused || f.Bitmap != nil):
		err = w.bitmaps.Rewrite(w.ctx, w.projection, &kept, absent)
	case hasUnused:
		kept.Bitmap, err = w.bitmaps.Extend(w.ctx, kept.Bitmap, &f.Unused)
	}
	if err != nil {
		return err
	}
	w.Added = append(w.Added, kept)
	if err := w.change(kept, manifest.Postimage, updates, &f.Updates); err != nil {
		return err
	}
	return w.change(kept, manifest.Insert, kept.Rows-updates, inserts)
}

func (w *revisionWriter) change(f manifest.File, change string, rows int64, positions *roaring.Bitmap) error {
	if rows == 0 {
		return nil
	}
	selection, err := w.bitmaps.Select(w.ctx, f, rows, positions)
	selection.Change, selection.Version = change, w.Version
	w.Changes = append(w.Changes, selection)
	return err
}
