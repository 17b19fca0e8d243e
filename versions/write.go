package versions

import (
	"context"
	"io"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// WriteOptions are what every write takes. The zero value is a plain write.
type WriteOptions struct {
	Message string
	User    string // if empty, the user of this process
	// IfVersion makes the write fail with ErrNotNewest unless that version is the newest.
	IfVersion *int64
	// TxnID makes a repeat of the write change nothing and return the first result. A write that a restore has undone applies again.
	TxnID string
	// CommitID becomes Commit.ID. With it, a caller that crashed can tell from the history whether it committed.
	CommitID string
	// DryRun reads and checks all input and returns the result, but changes nothing.
	DryRun bool
	// MergeSchema adds the input's new columns to the table, and widens types that are too narrow for it.
	MergeSchema bool
	Text        TextOptions
	// Searched and Forget are for a purge of a shared lake, whose error names other folders by id. Searched lists the folders
	// in which this same purge has been run. Forget lists the folders that are gone, which later purges pass over too.
	Searched, Forget []string

	Progress func(done, total int64) // in bytes of input
	Notice   func(text string)       // told of anything that the caller may not expect
}

func (o WriteOptions) engine() write.Options { return write.Options(o) }

// TextOptions settle what cannot be told from a text file or a workbook.
type TextOptions = lake.TextOptions

// Result is the outcome of a write.
type Result = write.Result

// Preview shows how a dry run read its input.
type Preview = write.Preview

// Input is a source of rows: a file, a folder of files, or a stream.
type Input struct {
	// Path is a file, or a folder whose col=value subfolders become columns.
	// With a Reader it is only a name, for messages and the commit record.
	Path   string
	Reader io.Reader
	// Format is "parquet", "csv", "tsv", "jsonl", "json" or "xlsx". If empty, the name or
	// the first bytes tell. Text may be compressed with gzip or zstd.
	Format string
	// Dir, if set, is the folder that Path is relative to. It stays out of messages and the commit record, and gives no columns.
	Dir string
}

func specsOf(inputs []Input) []input.Input {
	specs := make([]input.Input, len(inputs))
	for i, in := range inputs {
		specs[i] = input.Input{Path: in.Path, Reader: in.Reader, Format: in.Format, Dir: in.Dir}
	}
	return specs
}

// Append adds the rows of the inputs as one commit. If the table has a key, each must be new.
func (t *Table) Append(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	return write.Append{Inputs: specsOf(inputs)}.Run(ctx, t.engine(), options.engine())
}

// OverwriteOptions are the options of Table.Overwrite.
type OverwriteOptions struct {
	WriteOptions
	// Partitions replaces only the partitions that the input has rows for.
	Partitions bool
	// AllowEmpty accepts an input with no rows, which is otherwise taken for a mistake.
	AllowEmpty bool
	// AllowMissing accepts an input that lacks columns or nested fields, which are then null. It is otherwise taken for a mistake.
	AllowMissing bool
}

// Overwrite replaces the table's rows, or some partitions, with the rows of the inputs as one commit.
// If the table has a key, only the rows that differ count as changes, and the rows that go leave tombstones.
func (t *Table) Overwrite(ctx context.Context, inputs []Input, options OverwriteOptions) (Result, error) {
	op := write.Overwrite{Inputs: specsOf(inputs), Partitions: options.Partitions, AllowEmpty: options.AllowEmpty, AllowMissing: options.AllowMissing}
	return op.Run(ctx, t.engine(), options.engine())
}

// UpsertOptions are the options of Table.Upsert.
type UpsertOptions struct {
	WriteOptions
	// OpColumn names a column of the input that is not stored, or a nested field, as in "_cdc.op". It tells
	// deletes from upserts in the words of common change feeds, such as "D" and "U". Any other word is refused.
	OpColumn string
	// OpValues gives meanings to a feed's own words, each as in "X=delete", "N=upsert" or "PING=skip".
	OpValues []string
}

// Upsert inserts or updates the rows of the inputs by key, as one commit. For each key
// the greatest precombine value wins, and on a tie the later row. A column that a row
// lacks keeps its stored value. Rows from changes/ are applied in the order of their commits.
func (t *Table) Upsert(ctx context.Context, inputs []Input, options UpsertOptions) (Result, error) {
	return write.Upsert{Inputs: specsOf(inputs), OpColumn: options.OpColumn, OpValues: options.OpValues}.Run(ctx, t.engine(), options.engine())
}

// DeleteOptions are the options of Table.DeleteKeys.
type DeleteOptions struct {
	WriteOptions
	// Soft keeps each row's key, precombine and partition columns, and sets the rest to null.
	Soft bool
}

// DeleteKeys deletes the rows that have the keys in the inputs, as one commit. A delete carries the precombine
// values in its input, or else those of the row. It loses to a newer row, and holds against older rows that come later.
func (t *Table) DeleteKeys(ctx context.Context, inputs []Input, options DeleteOptions) (Result, error) {
	return write.Delete{Inputs: specsOf(inputs), Soft: options.Soft}.Run(ctx, t.engine(), options.engine())
}
