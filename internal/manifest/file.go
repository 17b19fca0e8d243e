// Package manifest is the plain data that describes a table's stored files: manifest entries, deletion vectors,
// row lineage, row changes, index runs and sets of versions. The metadata store and the read layer share these
// types. The package does no I/O. The JSON names are part of the stored format.
package manifest

import (
	"cmp"
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// File describes a stored Parquet file, and which of its rows are deleted.
//
// A row's position is its number in the file as first written. It stays the same when the file is rewritten without some rows.
type File struct {
	Blob
	Seq         int64     `json:"seq"`                 // orders the files of a table, from 1
	Written     int64     `json:"written,omitempty"`   // the version that wrote its newest rows
	Time        int64     `json:"time"`                // the time of that version, in microseconds
	Revised     int64     `json:"revised,omitempty"`   // the last version to delete rows from it, or to convert, compact or restore it
	Rows        int64     `json:"rows"`                // the number of live rows; for a foreign file, perhaps Uncounted
	Fingerprint uint64    `json:"fingerprint,string"`  // identifies its schema; a version with another schema serves it with a new footer
	Partition   Partition `json:"partition,omitempty"` // formatted in the file's own types
	Bounds      Bounds    `json:"bounds,omitempty"`    // not stored with a change
	Growth      *Growth   `json:"growth,omitempty"`    // not stored with a change
	Bitmap      *Bitmap   `json:"bitmap,omitempty"`    // the deletion vector; after a purge it may overlap Dropped
	Dropped     *Bitmap   `json:"dropped,omitempty"`   // the positions of the rows that a rewrite has left out of the object
	Lineage     *Lineage  `json:"origins,omitempty"`   // set if more than one version wrote its rows
	Naming      *Naming   `json:"-"`                   // set for a foreign file whose naming differs from its table's
	// FirstObject is the file's Identity once it has been rewritten. That object need not exist any more.
	FirstObject string `json:"first_object,omitempty"`
	// Birth and Tracking identify the rows of a table without a key. A file whose rows are all in the position in which they
	// were first written needs only a birth. Any other file refers to its stored row tracking.
	Birth    Birth  `json:"birth,omitzero"`
	Tracking *Slice `json:"tracking,omitempty"`
}

// Identity is equal for files, of any tables, that have the same row at each position that is live in both. It stays the same
// when a file is rewritten without some rows, and changes when its values are converted.
func (f *File) Identity() string { return cmp.Or(f.FirstObject, f.Object) }

// Finish writes the footer of a data file, and records all that f says about the object's bytes. Every data
// file ends here. fingerprint is that of the schema.
func (f *File) Finish(w *parquetio.Writer, s schema.Schema, fingerprint uint64) (err error) {
	if f.Checksum, err = w.Close(s); err != nil {
		return err
	}
	f.Size, f.Fingerprint, f.Bounds, f.Growth = w.Size(), fingerprint, BoundsOf(s, w.Bounds), growthOf(w, s)
	return nil
}

// TakeObject makes f refer to the object of a rewritten file, with all that Finish has recorded about it.
func (f *File) TakeObject(rewritten *File) {
	f.FirstObject = f.Identity()
	f.Blob, f.Fingerprint, f.Bounds, f.Growth, f.Dropped = rewritten.Blob, rewritten.Fingerprint, rewritten.Bounds, rewritten.Growth, rewritten.Dropped
}

// Uncounted is the Rows of a foreign file whose footer has not been read. Such a file can be served, but not yet queried.
const Uncounted = -1

// Partition is the text of each partition value, or nil for null.
type Partition []*string

// NullPartition is Hive's text for a null partition value in a folder's name.
const NullPartition = "__HIVE_DEFAULT_PARTITION__"

// Key returns a string that is equal for equal partitions.
func (p Partition) Key() string {
	var key []byte
	for _, value := range p {
		if value == nil {
			key = append(key, '-')
		} else {
			key = fmt.Appendf(key, "%d:%s", len(*value), *value)
		}
	}
	return string(key)
}

// Blob is an immutable stored object.
type Blob struct {
	Object   string `json:"object"`
	Size     int64  `json:"size"`
	Checksum uint64 `json:"checksum,string"` // XXH3-64; for a Parquet file, that of its footer
	// Foreign is set for a file of an attached table. Object is then its full path, and Checksum is unknown.
	Foreign Foreign `json:"-"`
}

// Slice is the Size bytes of an object from Offset on. Checksum covers just these bytes.
type Slice struct {
	Blob
	Offset int64 `json:"offset,omitempty"`
}

// Bitmap refers to a stored set of row positions, such as a deletion vector. The set is the union of the Slice and of Under.
type Bitmap struct {
	Slice
	Under *Bitmap `json:"under,omitempty"`

	Given func(context.Context) (*roaring.Bitmap, error) `json:"-"` // if set, it supplies the positions and nothing is stored
}

// Lineage refers to the stored row lineage of a file, which says which commit wrote the row at each position.
type Lineage struct {
	Slice
	Oldest int64 `json:"oldest"` // the oldest version among these commits
}

// Files returns the files of some manifest entries.
func Files(entries []Entry) []File {
	files := make([]File, len(entries))
	for i, r := range entries {
		files[i] = r.File
	}
	return files
}

// RowsIn returns the sum of some files' Rows.
func RowsIn(files []File) (rows int64) {
	for i := range files {
		rows += files[i].Rows
	}
	return rows
}

// Entry is a manifest entry. It says that a file, without its deleted rows, is part of the versions [From, To).
type Entry struct {
	File File  `json:"file"`
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"` // 0 while it is part of the newest version
}

// DeriveWritten sets the file's Written, which is not stored until the file is revised.
func (r *Entry) DeriveWritten() {
	if r.File.Revised == 0 {
		r.File.Written = r.From
	}
}

// Versions returns the versions that include the entry. A live entry lasts Forever.
func (r Entry) Versions() Span {
	return Span{First: r.From, Last: cmp.Or(r.To, Forever) - 1}
}

// Forever is beyond every version.
const Forever = 1 << 62

// Selection is some rows of a file, and the change that a commit made to them.
type Selection struct {
	File    File    `json:"file"`
	Only    *Bitmap `json:"only,omitempty"` // the positions of the rows; nil for all live rows
	Rows    int64   `json:"rows"`
	Change  string  `json:"change"`
	Version int64   `json:"version"`
	Time    int64   `json:"time"`

	Since int64 `json:"-"` // if set, the rows that earlier versions wrote are left out
}

// The values of a Selection's Change.
const (
	Insert    = "insert"
	Preimage  = "update_preimage"
	Postimage = "update_postimage"
	Delete    = "delete"
)

// IsRemoval reports whether the commit took these rows out of the table.
func (s *Selection) IsRemoval() bool { return s.Change == Delete || s.Change == Preimage }

// Whole selects all live rows of a file.
func Whole(f File, change string) Selection {
	return Selection{File: f, Rows: f.Rows, Change: change, Version: f.Written, Time: f.Time}
}

// Slices visits the bitmaps, the row lineage and the row tracking that the selection refers to.
func (s *Selection) Slices(visit func(*Slice)) {
	for _, b := range []*Bitmap{s.File.Bitmap, s.File.Dropped, s.Only} {
		for ; b != nil; b = b.Under {
			visit(&b.Slice)
		}
	}
	if s.File.Lineage != nil {
		visit(&s.File.Lineage.Slice)
	}
	if s.File.Tracking != nil {
		visit(s.File.Tracking)
	}
}

// Objects calls visit with the name of each object that the selection needs, at least once.
func (s Selection) Objects(visit func(name string)) {
	visit(s.File.Object)
	s.Slices(func(slice *Slice) { visit(slice.Object) })
}

// IndexRun describes a stored run of a key index. The root block ends the object, and Checksum covers that block.
type IndexRun struct {
	Blob
	RootBytes int64 `json:"root_bytes"`
	Height    int   `json:"height"`
	Entries   int64 `json:"entries"`
	// Cloned marks a run that a clone has taken from its source, whose versions the tombstones name. Those of versions below
	// ExpiredBefore had expired by then.
	Cloned        bool  `json:"cloned,omitempty"`
	ExpiredBefore int64 `json:"expired_before,omitempty"`
	// Older is set, and never stored, for a run that was written before its columns were widened.
	Older Translator `json:"-"`
}

// Translator converts between the current column types and those of an older run. Widening keeps the order of keys, so
// the run need not be rewritten. A returned slice is valid until that method's next call.
type Translator interface {
	// NarrowKey returns nil if the older types cannot hold the key.
	NarrowKey(key []byte) []byte
	WidenKey(key []byte) ([]byte, error)
	WidenOrder(order []byte) ([]byte, error)
}
