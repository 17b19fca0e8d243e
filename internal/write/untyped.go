package write

import (
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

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
