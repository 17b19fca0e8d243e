// Package view turns the description of a snapshot into the files that readers
// see. The mount, export and show all read through it.
//
// A part is a stored file as one schema shows it. Its name and mtime depend only
// on its content, and naming it does no I/O. All parts of a snapshot have one
// identical schema, and there is always at least one.
package view

import (
	"time"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Blob is an immutable stored object.
type Blob struct {
	Object   string `json:"object"`
	Size     int64  `json:"size"`
	Checksum uint64 `json:"checksum,string"` // of a Parquet file: that of its footer
}

// File is a stored Parquet file, with the rows that no longer count.
type File struct {
	Blob
	Seq         int64     `json:"seq"`  // orders the files of a table, from 1
	Time        int64     `json:"time"` // when it joined the table, in microseconds
	Rows        int64     `json:"rows"`
	Fingerprint uint64    `json:"fingerprint,string"`  // of the schema in its footer
	Partition   []*string `json:"partition,omitempty"` // the text of each partition value, or nil for null
	Bitmap      *Blob     `json:"bitmap,omitempty"`    // the positions of its deleted rows
}

// Shape is what the versions of a table have in common while their definition lasts.
type Shape struct {
	Table       string // the table's id
	Layout      *batch.Layout
	PartitionBy []string
	Time        time.Time // when the definition was made

	store       storage.Store
	fingerprint uint64
}

// NewShape prepares to show the files in a store under a schema.
func NewShape(store storage.Store, table string, s schema.Schema, partitionBy []string, since time.Time) (*Shape, error) {
	fingerprint, err := parquetio.Fingerprint(s)
	return &Shape{table, batch.NewLayout(s), partitionBy, since, store, fingerprint}, err
}

// Parts returns the folder of a snapshot that has the given files. With none,
// it holds one part of no rows, whose Seq is 0.
func (s *Shape) Parts(files []File) []*Part {
	if len(files) == 0 {
		files = []File{{Time: s.Time.UnixMicro()}}
	}
	parts := make([]*Part, len(files))
	for i, f := range files {
		parts[i] = &Part{shape: s, file: f}
	}
	return parts
}
