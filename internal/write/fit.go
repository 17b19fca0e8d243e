package write

import (
	"context"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// destinationOf describes a definition to the reader of the inputs.
func destinationOf(d meta.Definition) input.Destination {
	layout := batch.NewLayout(d.Schema)
	return input.Destination{
		Layout: layout, PartitionBy: partitionLeaves(d, layout), Keyed: d.ColumnsOf(slices.Concat(d.Key, d.Precombine)),
		Declared: map[int]bool{}, AsksForTypes: true, Advise: adviseWith(func(string) string { return "" }),
	}
}

// adviseWith returns the advice for a column that the table lacks. A column of changes/ gets special advice.
func adviseWith(otherwise func(column string) string) func(column string) string {
	return func(column string) string {
		if isChangeColumn(column) {
			return "to apply a table's changes, upsert them into a table with a key"
		}
		return otherwise(column)
	}
}

// fit returns the destination for a table that exists, as adjusted by the operation. It first gives untyped fields the types of
// the inputs if staging has asked for that. With MergeSchema, it also adds and widens columns until they hold the inputs.
func (l *loader) fit(ctx context.Context, adjust func(*input.Destination)) (input.Destination, error) {
	adjusted := func(d meta.Definition) input.Destination {
		dest := destinationOf(d)
		adjust(&dest)
		return dest
	}
	if !l.mergesSchema() && !l.infersTypes {
		return adjusted(l.definition), nil
	}
	d := l.start.Definition
	stored, editor := adjusted(d), evolve.NewEditor(d.Schema, d.LastFieldID)
	columns, err := l.inputs.Columns(ctx, stored.ExpectedColumns())
	if err != nil {
		return stored, err
	}
	if l.mergesSchema() {
		editor.Merge(l.storedColumns(columns), slices.Concat(d.Key, d.PartitionColumns(), d.Precombine))
	} else {
		editor.AdoptTypes(columns)
	}
	if err := l.redefine(editor); err != nil {
		return stored, err
	}
	return adjusted(l.definition), nil
}

// storedColumns leaves out the columns of an input that only say what to do with its rows.
func (l *loader) storedColumns(columns []schema.Field) []schema.Field {
	op := l.rules.OpColumn
	if path := keyed.OpPath(op); path != nil && l.start.Definition.Schema.Find(path[0]) < 0 && (schema.Schema{Fields: columns}).Find(op) < 0 {
		op = path[0]
	}
	return slices.DeleteFunc(columns, func(f schema.Field) bool { return isChangeColumn(f.Name) || strings.EqualFold(f.Name, op) })
}
