package versions

import (
	"context"
	"io"

	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// WriteOptions are what every write takes. The zero value is a plain write.
type WriteOptions struct {
	Message string // for the history
	User    string // if empty, the user of this process
	// IfVersion makes the write fail with ErrNotNewest unless that version is the newest.
	IfVersion *int64
	// TxnID makes a retry safe: a repeat of the write changes nothing, and returns the first result.
	// A write that a restore has undone applies again.
	TxnID string
	// CommitID becomes Commit.ID. With it, a caller that crashed can call Lake.Settle, and then tell from the history whether it committed.
	CommitID string
	// DryRun reads and checks all input and returns the result, but changes nothing.
	DryRun bool
	// MergeSchema adds the input's new columns to the table, and widens types that are too narrow for it.
	MergeSchema bool
	Text        TextOptions
	// Searched and Forget are for a purge of a shared lake, whose error names the lake's other folders by id.
	// Searched lists the folders in which this same purge has been run.
	// Forget lists the folders that no longer exist. Later purges skip them too.
	Searched, Forget []string

	Progress func(done, total int64) // in bytes of input files; may be nil
	Notice   func(text string)       // receives warnings and remarks; may be nil
}

func (o WriteOptions) engine() write.Options { return write.Options(o) }

// TextOptions say how to read a text file or a workbook. An empty field takes the table's option of
// the same name, or else is detected from the file. The method Check refuses a bad value, as every write does.
//
//	Delimiter  string   // a character, or "tab"
//	Quote      string   // "double", "single", "backslash", "escaped" or "none"
//	Header     string   // the number of the header's line, or "none"
//	SkipLines  string   // lines that are not rows, as in "2,7-9,last", or "none" to load even totals
//	Sheet      string   // of a workbook
//	Encoding   string   // such as "windows-1250"
//	Decimal    string   // the decimal mark: "." or ","
//	DateFormat string   // "dmy", "mdy", "ymd", or a pattern like "%d/%m/%Y"
//	Century    string   // the first year that a year of two digits may mean, such as "1900"
//	Numbers    string   // "strict", or "loose" to let a numeric column take 007, +5 and 1.23457E+14
//	Timezone   string   // of timestamps that have none
//	Formulas   string   // "escaped", as export writes them, or "raw" to keep the apostrophe of '=A1
//	Null       []string // the texts that mean null, in place of the usual ones; none may hold a comma
type TextOptions = lake.TextOptions

// Result is the outcome of a write. It has the fields and the method of the [Commit] that it embeds, and these:
//
//	Unchanged bool     // nothing differed, so Version is the version that was newest already
//	Repeated  bool     // this is the result of an earlier write with the same TxnID
//	DryRun    bool
//	Preview   *Preview // set by a dry run that has input
//	NewName   string   // set by a rename
type Result = write.Result

// Preview shows how a dry run read its input.
//
//	Schema schema.Schema     // the table's schema as the write would leave it
//	Rows   []json.RawMessage // the first rows as JSON objects, without the columns that an upsert or a delete lacks
type Preview = write.Preview

// Input is a source of rows: a file, a folder of files, or a stream. [Values] and [Stream] make an Input of Go values.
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

	values *govalue.Rows
}

func engineInputs(inputs []Input) []input.Input {
	return convertAll(inputs, func(in Input) input.Input {
		return input.Input{Path: in.Path, Reader: in.Reader, Format: in.Format, Dir: in.Dir, Values: in.values}
	})
}

// Append adds the rows of the inputs as one commit. If the table has a key, each must be new.
func (t *Table) Append(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	return write.Append{Inputs: engineInputs(inputs)}.Run(ctx, t.engine(), options.engine())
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
	op := write.Overwrite{Inputs: engineInputs(inputs), Partitions: options.Partitions, AllowEmpty: options.AllowEmpty, AllowMissing: options.AllowMissing}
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
	return write.Upsert{Inputs: engineInputs(inputs), OpColumn: options.OpColumn, OpValues: options.OpValues}.Run(ctx, t.engine(), options.engine())
}

// DeleteOptions are the options of Table.DeleteKeys.
type DeleteOptions struct {
	WriteOptions
	// Soft keeps each row's key, precombine and partition columns, and sets the rest to null.
	Soft bool
}

// DeleteKeys deletes the rows that have the keys in the inputs, as one commit. A delete has the precombine
// values of its input, or else those of the stored row. It loses to a newer row. It leaves a tombstone, so an older row that arrives late is ignored.
func (t *Table) DeleteKeys(ctx context.Context, inputs []Input, options DeleteOptions) (Result, error) {
	return write.Delete{Inputs: engineInputs(inputs), Soft: options.Soft}.Run(ctx, t.engine(), options.engine())
}
