package external

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// schemaTranslator turns a change of the source's schema into a change of the native schema.
type schemaTranslator struct {
	*attached.SchemaChange
	native   map[int32]*schema.Field // the native fields, by their ids in the source's earlier schema
	converts bool                    // stored values may be converted to a new type, as the commit changes no rows
	lastID   int32

	replaces   bool // a field is dropped and added again, although the source keeps its values
	conversion convert.Conversion
	steps      []string
}

func (t *schemaTranslator) index(source, native []schema.Field) {
	for i := range source {
		t.native[source[i].ID] = &native[i]
		t.index(source[i].Type.Fields, native[i].Type.Fields)
	}
}

// fields returns the native fields for some fields of the source. It never makes a nullable field
// "not null", which would take rewriting every file.
func (t *schemaTranslator) fields(source []schema.Field, areOfMap bool) []schema.Field {
	fields := slices.Clone(source)
	for i := range fields {
		next := &fields[i]
		was := t.kept(next)
		if was == nil {
			*next = evolve.Numbered(attached.Nullable(declared(source[i:i+1])), &t.lastID)[0]
			next.Required, t.steps = areOfMap && i == 0, append(t.steps, "added "+next.String())
			continue
		}
		next.ID, next.Required, next.Masked = was.ID, next.Required && was.Required, was.Masked && next.Type.Kind.IsInteger()
		if next.Name != was.Name {
			t.steps = append(t.steps, fmt.Sprintf("renamed %s to %s", was.Name, next.Name))
		}
		if next.Type.Kind.IsNested() {
			next.Type.Fields = t.fields(next.Type.Fields, next.Type.Kind == schema.Map)
		} else if next.Type.String() != was.Type.String() {
			t.retype(was, next)
		}
	}
	return fields
}

// kept returns the native field that holds a source field's values, or nil.
func (t *schemaTranslator) kept(source *schema.Field) *schema.Field {
	was := t.Previous[source.ID]
	if was == nil {
		return nil
	}
	if !was.Type.Kind.IsNested() && !convert.Widens(&was.Type, &source.Type) && !t.converts {
		t.replaces = true
		return nil
	}
	native := t.native[was.ID]
	delete(t.native, was.ID)
	return native
}

func (t *schemaTranslator) retype(was, next *schema.Field) {
	t.steps = append(t.steps, fmt.Sprintf("changed %s from %s to %s", next.Name, was.Type, next.Type))
	if !convert.Widens(&was.Type, &next.Type) {
		from, to := &t.conversion.From, &t.conversion.To
		from.Fields = append(from.Fields, schema.Field{ID: was.ID, Name: next.Name, Type: was.Type})
		to.Fields = append(to.Fields, schema.Field{ID: was.ID, Name: next.Name, Type: next.Type})
	}
}

// edit returns the change to the native schema.
func (t *schemaTranslator) edit(native schema.Schema) *evolve.Editor {
	before, after := t.Before.Schema, t.After.Schema
	t.index(before.Fields, native.Fields)
	fields := t.fields(after.Fields, false)
	for _, old := range before.Fields {
		if dropped := t.native[old.ID]; dropped != nil {
			t.steps = append(t.steps, "dropped "+dropped.Name)
		}
	}
	e := evolve.NewEditor(schema.Schema{Fields: fields}, t.lastID)
	e.Conversion, e.Narrows, e.Steps = t.conversion, len(t.conversion.From.Fields) > 0, t.steps
	return e
}

// withNullability returns the source's fields with the nullability of the native fields. Only then are equal rows encoded alike.
func withNullability(source, native []schema.Field) []schema.Field {
	fields := slices.Clone(source)
	for i := range fields {
		fields[i].Required, fields[i].Type.Fields = native[i].Required, withNullability(source[i].Type.Fields, native[i].Type.Fields)
	}
	return fields
}
