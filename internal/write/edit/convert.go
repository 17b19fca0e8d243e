package edit

import (
	"context"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// Convert writes the rows of some files again in a shape's types, or fails on the first value that does not
// fit. Rows keep their file, position and written version, so it is no change. It calls done after each file.
func (r *Revision) Convert(ctx context.Context, shape *view.Projection, records []manifest.Entry, done func(*manifest.File)) (Files, error) {
	w := r.newWriter(ctx, shape)
	for _, record := range records {
		stored, converted := StoredFile{Entry: record}, record.File
		err := r.loadGone(ctx, &stored)
		if err == nil {
			err = w.rewrite(&converted, stored.gone)
		}
		if err != nil {
			return Files{}, err
		}
		converted.Revised = r.Version
		w.Ended, w.Added = append(w.Ended, record), append(w.Added, converted)
		done(&record.File)
	}
	return w.Files, w.bitmaps.Close()
}
