package write

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Ingest makes one version of what another engine has done: the Parquet files that it wrote into the lake's store, and the rows
// that it removed. The version has copies of the files, which the caller deletes once it has committed.
//
// The table's rules hold as they do for SQL. A row that is removed and added again as it was is no change. With a key,
// a removed and an added row with one key are an update.
type Ingest struct {
	// Create, which has no inputs, defines the table if the transaction creates it.
	Create *Create
	// Alter, if set, changes the schema through the editor, and any other part of the definition directly, though not a map or
	// slice in place. It may be called more than once. Files have the columns that it leaves.
	Alter func(editor *evolve.Editor, d *meta.Definition, hasRows bool) error
	// FileSchema has the field ids that the files use, under the names that the table has after Create or Alter. Its types say only
	// how fields nest. If it has no fields, the files use the table's ids.
	FileSchema schema.Schema

	Files []IngestFile
	// Removed has the positions of the stored rows that leave, by their file's Seq. A nil bitmap means all of the file's rows.
	// A position whose row has left before is ignored. The write fails with lake.ErrNotNewest if the newest version lacks a file.
	Removed map[int64]*roaring.Bitmap
	// Matches delete stored rows by their values. They do not apply to Files.
	Matches []IngestMatch
	// Replaces is set if the engine has said that it overwrites. A new row may then take the place of a stored row that has its key.
	Replaces manifest.Scope
	// Compacts means that the engine has only rewritten the Removed files. They are compacted, and Files are not read, so no row can change.
	Compacts bool

	// Check, if set, may refuse the newest version. It is called before any file is read, and again under the table's write lock.
	Check func(context.Context, State) error
	// AlwaysCommits makes a version even if nothing changes.
	AlwaysCommits bool
}

// IngestFile is a Parquet file with new rows.
type IngestFile struct {
	Name string          // in the lake's store
	Skip *roaring.Bitmap // the numbers of the rows to leave out, if any
}

// IngestMatch is a Parquet file whose rows delete the stored rows that equal them in some top-level columns. Null equals null.
type IngestMatch struct {
	Name    string  // in the lake's store
	Columns []int32 // field ids, as the file has them
}

// RunIn commits the operation in a transaction from NewTxn, NewCreateTxn or a Joint. The caller fills in the transaction's Record.
func (op Ingest) RunIn(ctx context.Context, txn *Txn) (Result, error) {
	return Result{}, errors.ErrUnsupported
}
