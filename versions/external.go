package versions

import (
	"context"

	"lakefs-mount/internal/external"
)

// AttachOptions are the options of Lake.Attach.
type AttachOptions struct {
	WriteOptions
	// MetaColumns shows the _hoodie_ columns of a Hudi table.
	MetaColumns bool
}

// Attach makes a table that shows the Delta Lake, Hudi or Iceberg table in a local folder or at an s3:// or hdfs:// URL,
// and follows its commits. Nothing is copied, and the source is never written to.
// An Iceberg table may also be given by a metadata file, and then stays as that file describes it.
// Every write to the table but a drop fails with ErrAttached. The result has the source's newest version.
func (l *Lake) Attach(ctx context.Context, name, source string, options AttachOptions) (Result, error) {
	return external.Attach{Path: source, MetaColumns: options.MetaColumns}.Run(ctx, l.engine(), name, options.engine())
}

// ImportOptions are the options of Lake.Import.
type ImportOptions struct {
	AttachOptions
	// History copies each version with its number and time, starting after the last version that the source has lost.
	History bool
	// Key, Precombine and PartitionBy are as in CreateOptions. A nil list keeps the source's columns, and an empty list means none.
	Key, Precombine, PartitionBy []string
}

// Import makes a native table from the Delta Lake, Hudi or Iceberg table in a local folder or at an s3:// or hdfs:// URL.
// The table appears whole, or not at all. Progress counts rows, or with History, versions. The result is the commit of its newest version.
func (l *Lake) Import(ctx context.Context, name, source string, options ImportOptions) (Result, error) {
	op := external.Import{
		From:    external.Attach{Path: source, MetaColumns: options.MetaColumns},
		History: options.History, Key: options.Key, Precombine: options.Precombine, PartitionBy: options.PartitionBy,
	}
	return op.Run(ctx, l.engine(), name, options.engine())
}
