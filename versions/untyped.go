package versions

import (
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// typing is what a write has learned about the untyped fields of its table. It starts as if they
// stayed null, so that such a field costs nothing until the one write that has its first values.
type typing struct {
	surveys bool // the inputs are examined for the types of those fields
	// firsts are values that staging has met. They give a type where no survey does, as in a statement.
	firsts []*convert.FirstValueError
}

// withTrueMarks returns declared fields in which only strings and inferred types are untyped, as a caller may have retyped those of another table.
func withTrueMarks(fields []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Untyped, f.Type.Fields = f.Untyped && (f.Type.Kind == schema.String || f.Inferred), withTrueMarks(f.Type.Fields)
	}
	return fields
}

// markPrecombine records of each precombine string of a new table whether its type was declared or inferred.
func markPrecombine(d meta.Definition, declared schema.Schema) {
	for i := range d.Schema.Fields {
		f := &d.Schema.Fields[i]
		at := declared.Find(f.Name)
		isOpen := at < 0 || declared.Fields[at].Untyped || declared.Fields[at].Inferred
		isOrderedText := f.Type.Kind == schema.String && slices.Contains(d.Precombine, f.ID)
		f.Inferred, f.Declared = isOrderedText && isOpen, isOrderedText && !isOpen
	}
}

// fixRoleTypes makes float64 the type of an untyped key, precombine or partition column, as taking another would change its id.
func fixRoleTypes(d meta.Definition) {
	for _, column := range columnsOf(d, slices.Concat(d.Key, d.Precombine, d.PartitionBy)) {
		f := &d.Schema.Fields[column]
		f.Untyped = f.Untyped && f.Type.Kind == schema.String
	}
}

// learnsType reports whether staging failed for want of a type, so that it should start again.
func (w *write) learnsType(err error) bool {
	first, isFirst := errors.AsType[*convert.FirstValueError](err)
	if isFirst && !slices.ContainsFunc(w.typing.firsts, func(old *convert.FirstValueError) bool { return old.Field.ID == first.Field.ID }) {
		w.typing.surveys, w.typing.firsts = true, append(w.typing.firsts, first)
		return true
	}
	// A cell such as NA may be refused among strings, and be a null among numbers.
	_, isOfValue := errors.AsType[*convert.RowError](err)
	if isOfValue && !w.typing.surveys && len(w.inputs) > 0 && !w.hasQuery() && w.operation != operationCreate && w.definition.Schema.Has(schema.IsUntyped) {
		w.typing.surveys = true
		return true
	}
	return false
}

func (w *write) hasQuery() bool {
	return slices.ContainsFunc(w.inputs, func(input Input) bool { return input.Query != nil })
}

// giveFirstTypes finishes an edit of a definition's schema.
func (w *write) giveFirstTypes(d meta.Definition, edit *evolve.Edit) error {
	for _, first := range w.typing.firsts {
		edit.Give(first.Field.ID, first.Type)
	}
	for _, role := range rolesOf(d) {
		for _, id := range role.ids {
			was := fieldWithID(d.Schema, id)
			t := edit.Schema().Fields[edit.Schema().Find(was.Name)].Type
			if was.Untyped && (t.Kind.IsNested() || t.Kind == schema.JSON || t.Kind.IsFloat() && !role.takesFloats) {
				return fmt.Errorf("the first values of %q are %s, which a %s column cannot be; correct them, or first give it a type, as with alter --type '%s=string'",
					was.Name, t, role.name, evolve.Path{was.Name})
			}
		}
	}
	return nil
}

// redefine makes an edit of the schema in which staging began part of the write.
func (w *write) redefine(edit *evolve.Edit) (err error) {
	if err = w.giveFirstTypes(w.start.definition, edit); err == nil && len(edit.Steps) > 0 {
		w.merged = edit
		w.definition, err = successor(w.start, edit)
	}
	return err
}

func (w *write) noticeUntyped() {
	for _, f := range w.definition.Schema.Fields {
		if f.Untyped {
			w.options.notice("column %q has nothing to tell its type from, so it will take the type of its first values, and shows as %s until then", f.Name, f.Type)
		}
	}
}
