package versions

import (
	"reflect"
	"slices"

	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// successor returns the definition that an edit of its schema gives the version after a state.
func successor(s state, edit *evolve.Edit) (meta.Definition, error) {
	old, d, version := s.definition.Schema, s.definition, s.entry.Head+1
	converts := len(edit.Conversion.From.Fields) > 0
	if sameColumns(old, edit.Schema()) && !converts {
		return d, nil
	}
	d.Schema.Fields, d.LastFieldID, d.Evolved = slices.Clone(edit.Schema().Fields), edit.LastID, true
	for i := range d.Schema.Fields {
		f := &d.Schema.Fields[i]
		was := fieldWithID(old, f.ID)
		if was == nil || was.Name != f.Name {
			if err := checkColumnName(f.Name); err != nil {
				return d, err
			}
		}
		// Without a look at the files, any of them may have a null in a column that is new as an integer.
		if f.Type.Kind.IsInteger() && !f.Required && s.entry.LastSeq > 0 {
			f.Masked = f.Masked || was == nil || was.Masked || !was.Type.Kind.IsInteger()
		}
	}
	if s.entry.LastSeq > 0 {
		d.OnceNull = append(slices.Clip(d.OnceNull), newlyRequired(old.Fields, d.Schema.Fields)...)
	}
	if converts {
		conversion := edit.Conversion
		conversion.IsPending = true
		conversion.Version = version
		d.Conversions = append(slices.Clip(d.Conversions), conversion)
	}
	if len(d.Key) > 0 && (converts || !keyed.KeepsDigests(old, d.Schema)) {
		d.DigestsFrom = version
	}
	if !retyping(old, d).KeepsEncoding() {
		d.OlderRuns = append(slices.Clip(d.OlderRuns), olderRuns(s))
	}
	return d, d.Schema.Validate()
}

// newlyRequired returns the ids of the fields that are "not null" now, and were nullable or absent in a field that was there.
func newlyRequired(before, after []schema.Field) (ids []int32) {
	byID := make(map[int32]*schema.Field, len(before))
	for i := range before {
		byID[before[i].ID] = &before[i]
	}
	for _, f := range after {
		was := byID[f.ID]
		if f.Required && (was == nil || !was.Required) {
			ids = append(ids, f.ID)
		}
		if was != nil {
			ids = append(ids, newlyRequired(was.Type.Fields, f.Type.Fields)...)
		}
	}
	return ids
}

// withOldRows returns fields that also hold the rows which a table has lost, and which changes/ still shows.
// Those may have nulls in a field that is "not null" now, and values in one that a restore has made untyped.
func withOldRows(fields []schema.Field, d *meta.Definition, areColumns bool) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Untyped = f.Untyped && !d.Conversions.TookType(f.ID)
		if f.Type.Fields = withOldRows(f.Type.Fields, d, false); slices.Contains(d.OnceNull, f.ID) {
			f.Required, f.Masked = false, f.Masked || areColumns && f.Type.Kind.IsInteger()
		}
	}
	return fields
}

// redefinedError means that the table's schema, or how it reads text, has changed since a write was staged. It never reaches a caller.
type redefinedError struct{ now state }

func (*redefinedError) Error() string { return "the table's schema changed during the write" }

// nextDefinition returns the definition that the write leaves if it commits on some state. It also
// returns what the write has added or widened, which is nothing if another has done the same first.
func (w *write) nextDefinition(s state) (d meta.Definition, altered []string, err error) {
	switch d = s.definition; {
	case w.operation == operationCreate || w.operation == operationAlter || w.operation == operationRestore:
		return w.definition, w.altered, nil
	case w.operation == operationCompact || w.operation == operationPurge:
		return d, nil, nil
	case slices.ContainsFunc(textOptionNames, func(name string) bool { return d.Options[name] != w.start.definition.Options[name] }):
		return d, nil, &redefinedError{s}
	case sameColumns(d.Schema, w.definition.Schema):
	case w.merged != nil && sameColumns(d.Schema, w.start.definition.Schema) && d.LastFieldID == w.start.definition.LastFieldID:
		if d, err = successor(s, w.merged); err != nil {
			return d, nil, err
		}
		altered = w.merged.Steps
	default:
		return d, nil, &redefinedError{s}
	}
	d.Schema.Fields = slices.Clone(d.Schema.Fields)
	for i, staged := range w.definition.Schema.Fields {
		d.Schema.Fields[i].Masked = d.Schema.Fields[i].Masked || staged.Masked
	}
	return d, altered, nil
}

// sameColumns reports whether two schemas differ at most in their masks.
func sameColumns(a, b schema.Schema) bool { return sameFields(a.Fields, b.Fields) }

func sameFields(a, b []schema.Field) bool {
	return slices.EqualFunc(a, b, func(a, b schema.Field) bool {
		sameMembers := sameFields(a.Type.Fields, b.Type.Fields)
		a.Masked, a.Type.Fields = b.Masked, b.Type.Fields
		return sameMembers && reflect.DeepEqual(a, b)
	})
}

// gainsMask reports whether an integer column of one schema is masked only in a later one.
func gainsMask(before, after schema.Schema) bool {
	return slices.ContainsFunc(after.Fields, func(f schema.Field) bool {
		if !f.Masked {
			return false
		}
		was := fieldWithID(before, f.ID)
		return was != nil && was.Type.Kind.IsInteger() && !was.Masked
	})
}
