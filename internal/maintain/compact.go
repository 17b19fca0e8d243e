package maintain

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// Compact merges small files, and rewrites the files that have deleted rows or an older schema, as one version in which no row changes.
//
// Writers go on meanwhile. The rows that they delete in the old files are deleted in the new files at the commit.
type Compact struct {
	SortBy []string // columns by which the rows of each partition are sorted, with nulls first
}

// Run commits the operation, unless there is nothing to do.
func (op Compact) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	return write.Compaction{SortBy: op.SortBy}.RunIn(ctx, write.NewTxn(table, lake.OpCompact, options))
}
