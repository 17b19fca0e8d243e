package versions

import (
	"cmp"
	"context"
	"fmt"

	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/schema"
)

// WriteOptions are what every write takes. The zero value is a plain write.
type WriteOptions struct {
	Message string
	User    string // if empty, the user of this process
	// IfVersion makes the write fail with ErrNotNewest unless that version is the newest.
	IfVersion *int64
	// TxnID makes a repeat of the write change nothing and return the first result. A write that a restore has undone applies again.
	TxnID string
	// Script is the TxnID of the first write of a script, whose later ones have that, a slash and their number. It is for package sqlrun.
	Script string
	// CommitID becomes Commit.ID. With it, a caller that crashed can tell from the history whether it committed.
	CommitID string
	// DryRun reads and checks all input and returns the result, but changes nothing.
	DryRun bool
	// MergeSchema adds the input's new columns to the table, and widens types that are too narrow for it.
	MergeSchema bool
	Text        TextOptions
	// Searched and Forget are for a purge of a shared lake, whose error names other folders by id. Searched are those in
	// which this same purge has been run. Forget are those that are gone, which later purges pass over too.
	Searched, Forget []string

	Progress func(done, total int64) // in bytes of input
	Notice   func(text string)       // told of anything that the caller may not expect
}

func (o *WriteOptions) notice(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

// CreateOptions are the options of Lake.Create.
type CreateOptions struct {
	WriteOptions
	// Schema declares some or all columns. The input gives the rest, and the types of those that are Untyped.
	Schema      schema.Schema
	PartitionBy []string
	// Key names the columns that tell rows apart. Rows of the input with one key are merged as in an upsert.
	Key []string
	// Precombine names the columns whose greatest value wins among rows with one key.
	Precombine []string
	Merge      Merge // if empty, MergeOnRead
	// Options has the values of some of OptionNames.
	Options map[string]string
}

// Merge is when a table's files lose their replaced and deleted rows. Readers see no difference.
type Merge string

const (
	// MergeOnRead only marks the rows, and leaves them out when a file is read.
	MergeOnRead Merge = "on-read"
	// MergeOnWrite writes each file that has lost rows again, in the same commit.
	MergeOnWrite Merge = "on-write"
)

// UpsertOptions are the options of Table.Upsert.
type UpsertOptions struct {
	WriteOptions
	// OpColumn names a column of the input that is not stored, or a nested field, as in "_cdc.op". It tells
	// deletes from upserts in the words of common change feeds, such as "D" and "U". Any other word is refused.
	OpColumn string
	// OpValues gives meanings to a feed's own words, each as in "X=delete", "N=upsert" or "PING=skip".
	OpValues []string
}

// DeleteOptions are the options of Table.DeleteKeys.
type DeleteOptions struct {
	WriteOptions
	// Soft keeps each row's key, precombine and partition columns, and sets the rest to null.
	Soft bool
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

// Result is the outcome of a write.
type Result struct {
	Commit
	// Unchanged means that no row was touched, or nothing altered, so Version is the one that was newest already.
	Unchanged bool `json:"unchanged,omitempty"`
	DryRun    bool `json:"dry_run,omitempty"`
	// Preview is set by a dry run that has input.
	Preview *Preview `json:"preview,omitempty"`
	// Repeated means that this is the result of an earlier write with the same TxnID.
	Repeated bool `json:"repeated,omitempty"`
	// NewName is set by a rename.
	NewName string `json:"new_name,omitempty"`
}

const (
	operationCreate    = "create"
	operationAppend    = "append"
	operationOverwrite = "overwrite"
	operationUpsert    = "upsert"
	operationDelete    = "delete"
	operationAlter     = "alter"
	operationDrop      = "drop"
	operationUndrop    = "undrop"
	operationRename    = "rename"
	operationTag       = "tag"
	operationCompact   = "compact"
	operationRestore   = "restore"
	operationPurge     = "purge"
	operationAttach    = "attach"
	operationImport    = "import"
)

// Create makes version 0 of a new table, with the rows of the inputs, if any.
func (l *Lake) Create(ctx context.Context, name string, inputs []Input, options CreateOptions) (Result, error) {
	defer l.tidyUnborn()()
	w, err := l.newCreate(name, inputs, options)
	if err != nil {
		return Result{}, err
	}
	return w.run(ctx, w.load)
}

func (l *Lake) newCreate(name string, inputs []Input, options CreateOptions) (*write, error) {
	if err := cmp.Or(checkName(name, "table"), options.check()); err != nil {
		return nil, err
	}
	l.noticeOtherFiles(options.notice)
	return &write{
		table: &Table{lake: l, name: name, id: randomID()}, operation: operationCreate, inputs: inputs,
		mode: keyed.Replace, options: options.WriteOptions, create: options,
	}, nil
}

// Append adds the rows of the inputs as one commit. If the table has a key, each must be new.
func (t *Table) Append(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	w := write{table: t, operation: operationAppend, mode: keyed.Append, inputs: inputs, options: options}
	return w.run(ctx, w.load)
}

// Overwrite replaces the table's rows, or some partitions, with those of the inputs as one commit.
// If the table has a key, only the rows that differ count as changes, and those that go leave delete markers.
func (t *Table) Overwrite(ctx context.Context, inputs []Input, options OverwriteOptions) (Result, error) {
	w := write{table: t, operation: operationOverwrite, mode: keyed.Replace, inputs: inputs, options: options.WriteOptions, overwrite: options}
	return w.run(ctx, w.load)
}

// Upsert inserts or updates the rows of the inputs by key, as one commit. For each key
// the greatest precombine value wins, and on a tie the later row. A column that a row
// lacks keeps its stored value. Rows from changes/ are applied in the order of their commits.
func (t *Table) Upsert(ctx context.Context, inputs []Input, options UpsertOptions) (Result, error) {
	w := write{table: t, operation: operationUpsert, mode: keyed.Upsert, inputs: inputs, options: options.WriteOptions, opColumn: options.OpColumn, opValues: options.OpValues}
	return w.run(ctx, w.load)
}

// DeleteKeys deletes the rows that have the keys in the inputs, as one commit. A delete carries the precombine
// values in its input, or else those of the row. It loses to a newer row, and holds against older ones that come later.
func (t *Table) DeleteKeys(ctx context.Context, inputs []Input, options DeleteOptions) (Result, error) {
	w := write{table: t, operation: operationDelete, mode: keyed.Delete, inputs: inputs, options: options.WriteOptions}
	if options.Soft {
		w.mode = keyed.SoftDelete
	}
	return w.run(ctx, w.load)
}
