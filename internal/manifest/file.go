package manifest

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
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
	Bitmap      *Bitmap   `json:"bitmap,omitempty"`    // the deletion vector; after a purge it may overlap Dropped
	Dropped     *Bitmap   `json:"dropped,omitempty"`   // the positions of the rows that a rewrite has left out of the object
	Lineage     *Lineage  `json:"origins,omitempty"`   // set if more than one version wrote its rows
	Naming      *Naming   `json:"-"`                   // set for a foreign file whose naming differs from its table's
}

// Uncounted is the Rows of a foreign file whose footer has not been read. Such a file can be served, but not yet queried.
const Uncounted = -1

// Partition is the text of each partition value, or nil for null.
type Partition []*string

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
	// Foreign is set for a file of a Delta or Hudi table. Object is then its full path, and Checksum is unknown.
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
