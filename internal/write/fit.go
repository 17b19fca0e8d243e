package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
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
	stored := adjusted(d)
	columns, err := l.inputs.Columns(ctx, stored.ExpectedColumns())
	if err != nil {
		return stored, err
	}
	editor, err := l.txn.newEditor(ctx, l.start)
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

// giveFirstTypes types the fields for which staging has met a first value. It refuses a type that a key, partition or
// precombine column cannot have.
func (s *staging) giveFirstTypes(d meta.Definition, editor *evolve.Editor) error {
	for _, first := range s.firstValues {
		editor.GiveType(first.Field.ID, first.Type)
	}
	for _, role := range rolesOf(d) {
		for _, id := range role.ids {
			was := lake.FieldWithID(d.Schema, id)
			t := editor.Schema().Fields[editor.Schema().Find(was.Name)].Type
			if was.Untyped && (t.Kind.IsNested() || t.Kind == schema.JSON || t.Kind.IsFloat() && !role.takesFloats) {
				return fmt.Errorf("the first values of %q are %s, which a %s column cannot be; correct them, or first give it a type, as with alter --type '%s=string'",
					was.Name, t, role.name, evolve.Path{was.Name})
			}
		}
	}
	return nil
}

// redefine makes the steps of an editor part of the write. The editor must have started from the schema in which staging began.
func (s *staging) redefine(editor *evolve.Editor) (err error) {
	if err = s.giveFirstTypes(s.start.Definition, editor); err == nil && len(editor.Steps) > 0 {
		s.evolved = editor
		s.definition, err = NextDefinition(s.start, editor)
	}
	return err
}

func (s *staging) noticeUntyped() {
	for _, f := range s.definition.Schema.Fields {
		if f.Untyped {
			s.txn.Options.Noticef("column %q has nothing to tell its type from, so it will take the type of its first values, and shows as %s until then", f.Name, f.Type)
		}
	}
}

// learnsType reports whether staging failed at the first value of an untyped field, so that it should start again.
func (s *staging) learnsType(err error) bool {
	first, isFirst := errors.AsType[*convert.FirstValueError](err)
	if !isFirst || slices.ContainsFunc(s.firstValues, func(old *convert.FirstValueError) bool { return old.Field.ID == first.Field.ID }) {
		return false
	}
	s.infersTypes, s.firstValues = true, append(s.firstValues, first)
	return true
}

// needsInference reports whether a refused value may fit once the untyped fields have types, so that staging
// should start again. For example, NA may be refused among strings, and be a null among numbers.
func (l *loader) needsInference(err error) bool {
	_, isOfValue := errors.AsType[*convert.RowError](err)
	if !isOfValue || l.infersTypes || l.rules.Unordered || l.txn.newEntry != nil || !convert.HasUntyped(l.definition.Schema.Fields...) {
		return false
	}
	l.infersTypes = true
	return true
}
