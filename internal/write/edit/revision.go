// Package revise turns what a write does to rows into files: the records that it
// ends and adds, their bitmaps, and the changes that it shows.
//
// Every write is new files plus positions to delete. Copy-on-write is that, and
// then the touched files written again. Rows keep their positions through it, so
// the record index does not notice. A write that only adds and removes whole
// files does no I/O here.
package edit

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Revision is the making of one version. It is for one goroutine.
type Revision struct {
	Version int64
	LastSeq int64 // of the table's newest file, which Add raises
	Pending *storage.Pending
	// Find returns the record of a file in the version before, if it has one.
	Find func(seq int64) (r manifest.Entry, found bool, err error)

	stored map[int64]*StoredFile // nil for a file that is gone
	added  []*NewFile
}

// StoredFile is a file of the version before, with the positions of the rows that the write acts on.
type StoredFile struct {
	manifest.Entry
	Deleted  roaring.Bitmap
	Replaced roaring.Bitmap // by a row of a new file

	kept    roaring.Bitmap  // although the file is cleared
	gone    *roaring.Bitmap // before the write; nil until it is needed
	cleared bool
}

// NewFile is a file of the write. Its rows are inserts, except those at these positions.
type NewFile struct {
	manifest.File
	Updates roaring.Bitmap // each replaces a stored row
	Unused  roaring.Bitmap
}

// Add makes some staged files part of the version.
func (r *Revision) Add(files []manifest.File) []*NewFile {
	first := len(r.added)
	for _, f := range files {
		r.LastSeq++
		f.Seq, f.Written = r.LastSeq, r.Version
		r.added = append(r.added, &NewFile{File: f})
	}
	return r.added[first:]
}

func (r *Revision) remember(seq int64, f *StoredFile) {
	if r.stored == nil {
		r.stored = map[int64]*StoredFile{}
	}
	r.stored[seq] = f
}

// Clear deletes all the rows of a file that are not kept or Replaced by the end.
func (r *Revision) Clear(record manifest.Entry) {
	r.remember(record.File.Seq, &StoredFile{Entry: record, cleared: true})
}

// Keep spares a row that Holder has found, although it is Deleted or its file is cleared.
func (r *Revision) Keep(seq int64, position uint32) {
	r.stored[seq].kept.Add(position)
	r.stored[seq].Deleted.Remove(position)
}

// Replace notes that a row of a new file takes the place of a stored one, which may have been Deleted.
func (f *StoredFile) Replace(position uint32) {
	f.Replaced.Add(position)
	f.Deleted.Remove(position)
}

// Stored returns a file of the version before, for a write that knows the positions of its rows.
func (r *Revision) Stored(ctx context.Context, record manifest.Entry) (*StoredFile, error) {
	f := &StoredFile{Entry: record}
	r.remember(record.File.Seq, f)
	return f, r.loadGone(ctx, f)
}

// FileOf returns the file of a row, or nil if the version before lacks that row.
func (r *Revision) FileOf(ctx context.Context, seq int64, position uint32) (*StoredFile, error) {
	f, known := r.stored[seq]
	if !known {
		record, found, err := r.Find(seq)
		if err != nil {
			return nil, err
		}
		if found {
			f = &StoredFile{Entry: record}
		}
		r.remember(seq, f)
	}
	if f == nil {
		return nil, nil
	}
	if err := r.loadGone(ctx, f); err != nil || f.gone.Contains(position) {
		return nil, err
	}
	return f, nil
}

// MayContain reports whether a row is in the version before, or in a new file.
func (r *Revision) MayContain(ctx context.Context, seq int64, position uint32) (bool, error) {
	if seq > r.LastSeq-int64(len(r.added)) {
		return true, nil
	}
	f, err := r.FileOf(ctx, seq, position)
	return f != nil, err
}

func (r *Revision) loadGone(ctx context.Context, f *StoredFile) (err error) {
	if f.gone == nil {
		f.gone, err = view.DeletedPositions(ctx, &f.File, r.Pending)
	}
	return err
}

// AddsNull reports whether a row that the write adds has a null in a scalar column.
func (r *Revision) AddsNull(ctx context.Context, shape *view.Projection, column int) (found bool, err error) {
	for i := 0; i < len(r.added) && !found && err == nil; i++ {
		found, err = shape.HasNull(ctx, r.added[i].File, column, &r.added[i].Unused)
	}
	return found, err
}

func count(positions *roaring.Bitmap) int64 { return int64(positions.GetCardinality()) }

func (f *StoredFile) deletedRows() int64 {
	if f.cleared {
		return f.File.Rows - count(&f.kept) - count(&f.Replaced)
	}
	return count(&f.Deleted)
}

// Counts returns how many rows the write changes.
func (r *Revision) Counts() (inserted, updated, deleted int64) {
	for _, f := range r.added {
		inserted, updated = inserted+f.Rows-count(&f.Unused)-count(&f.Updates), updated+count(&f.Updates)
	}
	for _, f := range r.stored {
		if f != nil {
			deleted += f.deletedRows()
		}
	}
	return inserted, updated, deleted
}
