// Package keyed applies the rows of one write to a table that has a key, and decides which row wins each key.
//
// A write has four steps:
//
//   - With no lock, complete rows are staged as if all were inserts. Every row also leaves a mutation in an external sort:
//     its key, precombine values, digest and staged position, or for a partial row its values.
//   - Under the table's write lock, the mutations are joined with the key index in key order, so each block of the index is
//     read once. The mutations of one key are reduced in input order.
//   - The index decides most rows, since it has their precombine values and digests. The others are deferred: they are
//     partial, or may equal the stored row. Only for those are stored rows read, in the order of their files.
//   - Package edit rewrites the staged files that hold rows which lost.
//
// The outcome is the same however the input is cut into writes, files or batches, and on any number of cores. Memory grows
// only by a bit for each row of the touched files. A large write needs room in the lake's _tmp for its keys, and for twice
// the decoded size of the stored rows that it reads.
package keyed

import (
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/schema"
)

// Mode is what the rows of a write mean.
type Mode int

// The modes. From Upsert on, a row may be partial, and loses to a stored row with greater precombine values.
const (
	Append     Mode = iota // each key must be new
	Replace                // each key's winning row takes the place of the stored one
	Upsert                 // a row inserts, updates or deletes
	Delete                 // a row deletes
	SoftDelete             // a row nulls all but the key, precombine and partition columns
)

// Rules say what the rows of a write mean, and in which order they count.
type Rules struct {
	Mode     Mode
	OpColumn string   // the input's column that tells deletes from upserts, if any
	OpValues []string // meanings for its values, as in X=delete
	// Unordered means that no row comes later than another, as in a query's result. Only precombine values can then decide a key that repeats.
	Unordered bool
}

// Options describe a write.
type Options struct {
	Rules
	Key, Precombine []int // positions of top-level scalar columns
	Stage           stage.Options
	Sort            spill.Sizes
}

// fieldsAt returns the table's columns at some positions.
func (o *Options) fieldsAt(columns []int) (fields []schema.Field) {
	for _, column := range columns {
		fields = append(fields, o.Stage.Table.Schema.Fields[column])
	}
	return fields
}

// NewSorter returns a sorter that spills to the write's scratch folder.
func (o *Options) NewSorter() *spill.Sorter {
	return &spill.Sorter{Dir: o.Stage.ScratchDir, Sizes: o.Sort}
}

// RowError is an error that one row of the input causes.
type RowError struct {
	Ordinal int64 // among all the rows of the write, from 0
	Column  string
	Err     error
}

func (e *RowError) Error() string { return e.Err.Error() }

// DuplicateKeyError means that an appended row has the key of another row.
type DuplicateKeyError struct {
	Key     string
	Repeats bool // the other row is of the same write
}

func (e *DuplicateKeyError) Error() string {
	where := "the table"
	if e.Repeats {
		where = "an earlier row of the input"
	}
	return fmt.Sprintf("%s already has the key %s; to update rows, use upsert", where, e.Key)
}

// duplicate returns the error for a row whose encoded key is taken.
func (o *Options) duplicate(ordinal int64, key []byte, repeats bool) error {
	return &RowError{Ordinal: ordinal, Err: &DuplicateKeyError{describeKey(o.fieldsAt(o.Key), key), repeats}}
}

// The control columns, which an upsert's input may have after the table's columns, in this order.
const (
	changeColumn = iota
	versionColumn
	timeColumn
	opColumn
	opObjectColumn // the column that contains a nested op column, unless the table has that column
)

// newPartialLayout returns the layout of partial rows: the table's columns, all nullable, and then the control columns.
func (o *Options) newPartialLayout() (*batch.Layout, error) {
	table := o.Stage.Table.Schema
	fields := slices.Concat(table.Fields, view.ChangesFolder.CommitFields())
	fields[len(table.Fields)+timeColumn].Type = schema.Type{Kind: schema.String} // it is not used
	if o.OpColumn != "" {
		if strings.EqualFold(o.OpColumn, fields[len(table.Fields)+changeColumn].Name) {
			return nil, fmt.Errorf("an upsert always reads %s, as Delta Lake means it; leave out --op-column", o.OpColumn)
		}
		if (schema.Schema{Fields: fields}).Find(o.OpColumn) >= 0 {
			return nil, fmt.Errorf("--op-column names %q, which is a column of the table or of its changes; name one that only the input has", o.OpColumn)
		}
		fields = append(fields, schema.Field{Name: o.OpColumn, Type: schema.Type{Kind: schema.String}})
	}
	if path := OpPath(o.OpColumn); path != nil && (schema.Schema{Fields: fields}).Find(path[0]) < 0 {
		fields = append(fields, schema.Field{Name: path[0], Type: schema.Type{Kind: schema.String}})
	}
	for i := range fields {
		fields[i].Required = false
	}
	return batch.NewLayout(schema.Schema{Fields: fields}), nil
}

// blankCells returns, by column, the null that a soft delete sets, or nil for a column that it keeps.
func (o *Options) blankCells() ([][]byte, error) {
	table := o.Stage.Table
	cells := make([][]byte, len(table.Columns))
	for i := range table.Columns {
		switch n := &table.Columns[i]; {
		case slices.Contains(o.Key, i) || slices.Contains(o.Precombine, i) || slices.Contains(o.Stage.PartitionBy, n.First):
		case n.Field.Required:
			return nil, fmt.Errorf(`a soft delete would set %q to null, but that column is "not null"; leave out --soft`, n.Field.Name)
		default:
			cells[i] = table.AppendNullCell(nil, n)
		}
	}
	return cells, nil
}
