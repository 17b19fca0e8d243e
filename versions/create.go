package versions

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

// CreateOptions are the options of Lake.Create.
type CreateOptions struct {
	WriteOptions
	// Schema declares some or all columns. The input gives the rest, and the types of the Untyped columns.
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

// Merge is a string that says when a table's files lose their replaced and deleted rows. Readers see no difference.
type Merge = lake.Merge

const (
	// MergeOnRead marks the rows in a deletion vector, and leaves them out when a file is read.
	MergeOnRead = lake.MergeOnRead
	// MergeOnWrite rewrites each file that has lost rows, in the same commit.
	MergeOnWrite = lake.MergeOnWrite
)

// OptionNames returns the names of the options that a table can have.
func OptionNames() []string { return lake.OptionNames() }

// Create makes version 0 of a new table, with the rows of the inputs, if any.
func (l *Lake) Create(ctx context.Context, name string, inputs []Input, options CreateOptions) (Result, error) {
	op := write.Create{
		Inputs: engineInputs(inputs), Schema: options.Schema, PartitionBy: options.PartitionBy, Key: options.Key, Precombine: options.Precombine, Options: options.Options,
	}
	if set := Merge(op.Options[lake.MergeOption]); set != "" && options.Merge != "" && set != options.Merge {
		return Result{}, errors.New("--merge and --set merge disagree; give only one")
	} else if options.Merge != "" {
		op.Options = lake.WithOption(op.Options, lake.MergeOption, string(options.Merge))
	}
	return op.Run(ctx, l.engine().Lake, name, options.engine())
}

// Clone makes a new table whose version 0 has the rows and the definition of a version of another, which is given as for Snapshot.
// It copies no data. The source may be on any branch of the same lake, and must not be attached.
func (l *Lake) Clone(ctx context.Context, name string, source *Table, version string, options WriteOptions) (Result, error) {
	return write.Clone{From: source.engine(), Version: version}.Run(ctx, l.engine().Lake, name, options.engine())
}

// DropOptions are the options of Drop.
type DropOptions struct {
	WriteOptions
	// IfExists makes the result Unchanged, and not an error, if there is no such table.
	IfExists bool
}

// Drop removes a table from the lake, and frees its name. Undrop can bring it back until Vacuum has freed it. The result
// has the table's last version. The TxnID is recorded under the name, so a repeat does not drop a newer table of that name.
func (l *Lake) Drop(ctx context.Context, name string, options DropOptions) (Result, error) {
	return write.Drop{IfExists: options.IfExists}.Run(ctx, l.engine().Lake, name, options.engine())
}

// UndropOptions are the options of Undrop.
type UndropOptions struct {
	WriteOptions
	// As gives the table another name.
	As string
}

// Undrop brings back the table of a name that was dropped last, with all its history. The result has its newest version.
func (l *Lake) Undrop(ctx context.Context, name string, options UndropOptions) (Result, error) {
	return write.Undrop{As: options.As}.Run(ctx, l.engine(), name, options.engine())
}

// Rename gives a table another name in one step. It makes no version, and the result has the newest. The table keeps its
// id, and so its history, tags, transaction ids and write/ folders, and every open Table follows it. The rename's own
// TxnID is recorded under the old name, so a repeat does not rename a newer table of that name.
func (l *Lake) Rename(ctx context.Context, name, newName string, options WriteOptions) (Result, error) {
	return write.Rename{To: newName}.Run(ctx, l.engine(), name, options.engine())
}
