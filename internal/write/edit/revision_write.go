package edit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// Files is what a commit records about files.
type Files struct {
	Ended   []manifest.Entry
	Added   []manifest.File      // new files, and what is left of those that ended
	Changes []manifest.Selection // first the rows that left, then those that came
}

// SetTime gives the commit's time to the changes, and to the files that have none yet.
func (r *Files) SetTime(micros int64) {
	for i := range r.Added {
		r.Added[i].Time = cmp.Or(r.Added[i].Time, micros)
	}
	for i := range r.Changes {
		r.Changes[i].Time, r.Changes[i].File.Time = micros, cmp.Or(r.Changes[i].File.Time, micros)
	}
}

// Objects returns the names of the objects that the result needs.
func (r *Files) Objects() map[string]bool {
	names := map[string]bool{}
	note := func(name string) { names[name] = true }
	for _, f := range r.Added {
		manifest.Whole(f, "").Objects(note)
	}
	for _, change := range r.Changes {
		change.Objects(note)
	}
	return names
}

type revisionWriter struct {
	*Revision
	Files
	ctx     context.Context
	shape   *view.Projection
	bitmaps *view.BitmapWriter
}

func (r *Revision) newWriter(ctx context.Context, shape *view.Projection) *revisionWriter {
	return &revisionWriter{Revision: r, ctx: ctx, shape: shape, bitmaps: view.NewBitmapWriter(r.Pending)}
}

// Write writes the bitmaps. It writes a file again, under shape, if it is new and
// has unused rows, or with onWrite, if it has lost rows.
func (r *Revision) Write(ctx context.Context, shape *view.Projection, onWrite bool) (Files, error) {
	w := r.newWriter(ctx, shape)
	for _, seq := range slices.Sorted(maps.Keys(r.stored)) {
		if f := r.stored[seq]; f != nil {
			if err := w.storedFile(f, onWrite); err != nil {
				return Files{}, err
			}
		}
	}
	for _, f := range r.added {
		if err := w.newFile(f); err != nil {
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
	if f.cleared && deleted > 0 && deleted < f.File.Rows { // Holder found the other rows, so gone is loaded
		f.Deleted = *roaring.Flip(roaring.FastOr(f.gone, &f.kept, &f.Replaced), 0, uint64(f.File.Rows+count(f.gone)))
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
		err = w.rewrite(&rest, roaring.Or(f.gone, removed))
	} else {
		rest.Bitmap, err = w.bitmaps.Extend(w.ctx, rest.Bitmap, removed)
	}
	w.Added = append(w.Added, rest)
	return err
}

func (w *revisionWriter) newFile(f *NewFile) error {
	kept, updates := f.File, count(&f.Updates)
	if kept.Rows -= count(&f.Unused); kept.Rows == 0 {
		return nil
	}
	inserts := roaring.Flip(roaring.Or(&f.Unused, &f.Updates), 0, uint64(f.Rows))
	if kept.Rows < f.Rows {
		if err := w.rewrite(&kept, &f.Unused); err != nil {
			return err
		}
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

func (w *revisionWriter) rewrite(f *manifest.File, dropped *roaring.Bitmap) error {
	return w.bitmaps.Rewrite(w.ctx, w.shape, f, dropped)
}
