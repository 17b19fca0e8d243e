package manifest

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
)

// File is a stored Parquet file, with the rows that no longer count.
//
// A row's position is its number in the file as that was first written. It stays
// the same when the file is written again without some rows.
type File struct {
	Blob
	Seq         int64     `json:"seq"`                 // orders the files of a table, from 1
	Written     int64     `json:"written,omitempty"`   // the version that wrote its newest rows
	Time        int64     `json:"time"`                // of that version, in microseconds
	Revised     int64     `json:"revised,omitempty"`   // the last version to change how it is stored, unless that was by writing all its rows
	Rows        int64     `json:"rows"`                // that count; for a foreign file, perhaps Uncounted
	Fingerprint uint64    `json:"fingerprint,string"`  // of the schema in its footer
	Partition   Partition `json:"partition,omitempty"` // as the file's own types spell it
	Bitmap      *Bitmap   `json:"bitmap,omitempty"`    // the positions of deleted rows, which the object holds unless they are dropped too
	Dropped     *Bitmap   `json:"dropped,omitempty"`   // the positions that it does not hold
	Lineage     *Lineage  `json:"origins,omitempty"`   // set if more than one version wrote its rows
	Naming      *Naming   `json:"-"`                   // set for a foreign file that has another than its table
}

// Uncounted is the Rows of a foreign file until Count has set them. Such a file can be served, but not yet queried.
const Uncounted = -1

// Partition is the text of each partition value, or nil for null.
type Partition []*string

// Key is equal for equal partitions.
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
	Checksum uint64 `json:"checksum,string"` // of a Parquet file: that of its footer
	// Foreign is set for a file of another format's table. Object is then its whole path, and Checksum is not known.
	Foreign Foreign `json:"-"`
}

// Slice is the Size bytes of an object from Offset on, with their Checksum.
type Slice struct {
	Blob
	Offset int64 `json:"offset,omitempty"`
}

// Bitmap is a stored set of row positions: those in its slice, and those under it.
type Bitmap struct {
	Slice
	Under *Bitmap `json:"under,omitempty"`

	Given func(context.Context) (*roaring.Bitmap, error) `json:"-"` // if set, nothing is stored
}

// Lineage is the stored origin of each position of a file: the number of origins, each one's
// version and time, and then runs of positions, as their length and their origin's number.
type Lineage struct {
	Slice
	Oldest int64 `json:"oldest"` // of their versions
}
