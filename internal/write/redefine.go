package write

import (
	"fmt"
	"reflect"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// NextDefinition returns the definition that an edit of its schema gives the version after a state.
func NextDefinition(s State, editor *evolve.Editor) (meta.Definition, error) {
	old, d, version := s.Definition.Schema, s.Definition, s.Entry.Head+1
	converts := len(editor.Conversion.From.Fields) > 0
	if SameColumns(old, editor.Schema()) && !converts {
		return d, nil
	}
	d.Schema.Fields, d.LastFieldID = slices.Clone(editor.Schema().Fields), editor.LastID
	for i := range d.Schema.Fields {
		f := &d.Schema.Fields[i]
		was := lake.FieldWithID(old, f.ID)
		if was == nil || was.Name != f.Name {
			if err := checkColumnName(f.Name); err != nil {
				return d, err
			}
		}
		// Any stored file may have nulls in a column that has just become an integer.
		if f.Type.Kind.IsInteger() && !f.Required && s.Entry.LastSeq > 0 {
			f.Masked = f.Masked || was == nil || was.Masked || !was.Type.Kind.IsInteger()
		}
	}
	if s.Entry.LastSeq > 0 {
		d.OnceNull = append(slices.Clip(d.OnceNull), NewlyRequired(old.Fields, d.Schema.Fields)...)
	}
	if converts {
		conversion := editor.Conversion
		conversion.IsPending = true
		conversion.Version = version
		d.Conversions = append(slices.Clip(d.Conversions), conversion)
	}
	if len(d.Key) > 0 && (converts || !keyed.KeepsDigests(old, d.Schema)) {
		d.DigestsFrom = version
	}
	if !Retyping(old, d).KeepsEncoding() {
		d.OlderRuns = append(slices.Clip(d.OlderRuns), olderRuns(s))
	}
	return d, d.Schema.Validate()
}

// NewlyRequired returns the ids of the fields that are "not null" now, and were nullable or absent before. It does not look
// inside new fields.
func NewlyRequired(before, after []schema.Field) (ids []int32) {
	for _, f := range after {
		was := lake.FieldWithID(schema.Schema{Fields: before}, f.ID)
		if f.Required && (was == nil || !was.Required) {
			ids = append(ids, f.ID)
		}
		if was != nil {
			ids = append(ids, NewlyRequired(was.Type.Fields, f.Type.Fields)...)
		}
	}
	return ids
}

// SameColumns reports whether two schemas differ at most in their masks.
func SameColumns(a, b schema.Schema) bool { return sameFields(a.Fields, b.Fields) }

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
		was := lake.FieldWithID(before, f.ID)
		return was != nil && was.Type.Kind.IsInteger() && !was.Masked
	})
}

func checkColumnName(name string) error {
	if slices.Contains([]string{"__filename", "__fragment_index", "__batch_index", "__last_in_fragment"}, name) {
		return fmt.Errorf("pandas cannot read a folder that has a column named %q; rename it", name)
	}
	if isChangeColumn(name) {
		return fmt.Errorf("a table cannot have a column %q, since changes/ adds one; rename it, "+
			"or to copy a table, create the copy from a version and then upsert the changes", name)
	}
	return nil
}

// isChangeColumn reports whether changes/ adds a column of this name.
func isChangeColumn(name string) bool {
	return schema.Schema{Fields: view.ChangesFolder.CommitFields()}.Find(name) >= 0
}

// role is a job that some columns have in a table.
type role struct {
	name        string
	ids         []int32
	takesFloats bool
}

func rolesOf(d meta.Definition) []role {
	return []role{{"key", d.Key, false}, {"partition", d.PartitionColumns(), false}, {"precombine", d.Precombine, true}}
}

// CheckRoles refuses a schema in which a definition's key, precombine or partition columns could not do their job.
func CheckRoles(d meta.Definition, s schema.Schema) error {
	const wayOut = "a table keeps those, so create another from this one's rows"
	for _, role := range rolesOf(d) {
		for _, id := range role.ids {
			switch f := lake.FieldWithID(s, id); {
			case f == nil:
				return fmt.Errorf("it is a %s column; %s", role.name, wayOut)
			case f.Type.Kind == schema.JSON:
				return fmt.Errorf("it is a %s column, and one json value can be written in several ways; keep it a string", role.name)
			case f.Type.Kind.IsFloat() && !role.takesFloats:
				return fmt.Errorf("it is a %s column, and floating-point numbers are not exact; choose an integer or decimal type", role.name)
			}
		}
	}
	return nil
}
