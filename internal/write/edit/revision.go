package edit

import (
	"context"
	"math/rand/v2"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Revision collects what one write does to the rows of a table. It is for one goroutine.
type Revision struct {
	Version int64
	LastSeq int64 // of the table's newest file, which Add raises
	Pending *storage.Pending
	TxnID   string // for the births of its rows
	// Find returns the manifest entry of a file in the previous version, if that version has the file.
	Find func(seq int64) (r manifest.Entry, found bool, err error)

	write  uint64                // the Write of its births and updates, which is odd
	stored map[int64]*StoredFile // by Seq; nil for a file that the previous version lacks
	added  []*NewFile
}

// NewRevision starts a version, given the Seq of the table's newest file. The caller must set Find.
func NewRevision(version, lastSeq int64, pending *storage.Pending) *Revision {
	return &Revision{Version: version, LastSeq: lastSeq, Pending: pending, write: rand.Uint64()>>1 | 1, stored: map[int64]*StoredFile{}}
}

// StoredFile is a file of the previous version, with the positions of the rows that the write acts on.
type StoredFile struct {
	manifest.Entry
	Deleted  roaring.Bitmap
	Replaced roaring.Bitmap // by a row of a new file

	kept    roaring.Bitmap  // rows that stay although the file is cleared
	removed *roaring.Bitmap // rows that had left before the write; nil until it is needed
	cleared bool
}

// NewFile is a file that the write adds. Its rows are inserts, except for the positions in Updates and Unused.
type NewFile struct {
	manifest.File
	Updates roaring.Bitmap // each replaces a stored row
	Unused  roaring.Bitmap // these lost to other rows

	removed  *roaring.Bitmap // set only for an adopted file: the rows that had left it before
	tracking *view.Tracking  // set if a Tracker has staged some of its rows
}

// absent returns the positions that have no row in the version.
func (f *NewFile) absent() *roaring.Bitmap {
	if f.removed == nil {
		return &f.Unused
	}
	return roaring.Or(&f.Unused, f.removed)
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

// Adopt is Add for a stored file of another table of the family, whose object the version then shares. Rows keep their
// positions, and count as written by this version. The caller adds the live rows that it does not want to Unused.
//
// No conversion will be applied to the file, so its values must have the version's field ids, and types that widen to the
// version's. f must come from a manifest entry, since a change lacks its bounds.
func (r *Revision) Adopt(ctx context.Context, f manifest.File) (*NewFile, error) {
	removed, err := view.DeletedPositions(ctx, &f, r.Pending)
	if err != nil {
		return nil, err
	}
	f.Time, f.Revised, f.Lineage = 0, 0, nil
	added := r.Add([]manifest.File{f})[0]
	added.removed = removed
	return added, nil
}

// Clear deletes all the rows of a file, except for those that Keep or Replace is later called for.
func (r *Revision) Clear(entry manifest.Entry) {
	r.stored[entry.File.Seq] = &StoredFile{Entry: entry, cleared: true}
}

// Remove deletes those of a file's rows that have some positions, or all of them for nil. Unlike Clear, it frees their keys.
func (r *Revision) Remove(ctx context.Context, entry manifest.Entry, positions *roaring.Bitmap) error {
	f := r.stored[entry.File.Seq]
	if f == nil {
		f = &StoredFile{Entry: entry}
		r.stored[entry.File.Seq] = f
	}
	if err := r.loadRemoved(ctx, f); err != nil {
		return err
	}
	leaving := roaring.New()
	if leaving.AddRange(0, uint64(f.File.Rows+count(f.removed))); positions != nil {
		leaving.And(positions)
	}
	leaving.AndNot(f.removed)
	f.Deleted.Or(leaving)
	return nil
}

// Keep keeps a row that FileOf has found, even if the row is Deleted or its file is cleared.
func (r *Revision) Keep(seq int64, position uint32) {
	r.stored[seq].kept.Add(position)
	r.stored[seq].Deleted.Remove(position)
}

// Replace notes that a row of a new file replaces a stored row, which may have been Deleted.
func (f *StoredFile) Replace(position uint32) {
	f.Replaced.Add(position)
	f.Deleted.Remove(position)
}

// FileOf returns the file of a row, or nil if the previous version lacks that row.
func (r *Revision) FileOf(ctx context.Context, seq int64, position uint32) (*StoredFile, error) {
	f, known := r.stored[seq]
	if !known {
		entry, found, err := r.Find(seq)
		if err != nil {
			return nil, err
		}
		if found {
			f = &StoredFile{Entry: entry}
		}
		r.stored[seq] = f
	}
	if f == nil {
		return nil, nil
	}
	if err := r.loadRemoved(ctx, f); err != nil || f.removed.Contains(position) {
		return nil, err
	}
	return f, nil
}

// MayContain reports whether a row is in the previous version, or its file is new.
func (r *Revision) MayContain(ctx context.Context, seq int64, position uint32) (bool, error) {
	if seq > r.LastSeq-int64(len(r.added)) {
		return true, nil
	}
	f, err := r.FileOf(ctx, seq, position)
	return f != nil, err
}

func (r *Revision) loadRemoved(ctx context.Context, f *StoredFile) (err error) {
	if f.removed == nil {
		f.removed, err = view.DeletedPositions(ctx, &f.File, r.Pending)
	}
	return err
}

// NullFree returns those of some scalar columns in which no row that the write adds has a null. It overwrites columns.
func (r *Revision) NullFree(ctx context.Context, projection *view.Projection, columns []int) (_ []int, err error) {
	for i := 0; i < len(r.added) && err == nil; i++ {
		columns, err = projection.NullFree(ctx, r.added[i].File, columns, r.added[i].absent())
	}
	return columns, err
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
