package external

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// schemaTranslator makes the native schema that stands for the source's next one.
type schemaTranslator struct {
	*attached.SchemaChange
	native   map[int32]*schema.Field // by the id that the source's earlier schema gives it
	converts bool                    // may do so, as no row changes beside it
	lastID   int32

	replaces   bool // a field, although the source keeps its values
	conversion convert.Conversion
	steps      []string
}

func (f *schemaTranslator) index(source, native []schema.Field) {
	for i := range source {
		f.native[source[i].ID] = &native[i]
		f.index(source[i].Type.Fields, native[i].Type.Fields)
	}
}

// fields never makes one "not null" that was not, since that would take writing every file again.
func (f *schemaTranslator) fields(source []schema.Field, areOfMap bool) []schema.Field {
	fields := slices.Clone(source)
	for i := range fields {
		next := &fields[i]
		was := f.kept(next)
		if was == nil {
			*next = evolve.Numbered(attached.Nullable(declaredSchema(schema.Schema{Fields: source[i : i+1]}).Fields), &f.lastID)[0]
			next.Required, f.steps = areOfMap && i == 0, append(f.steps, "added "+next.String())
			continue
		}
		next.ID, next.Required, next.Masked = was.ID, next.Required && was.Required, was.Masked && next.Type.Kind.IsInteger()
		if next.Name != was.Name {
			f.steps = append(f.steps, fmt.Sprintf("renamed %s to %s", was.Name, next.Name))
		}
		if next.Type.Kind.IsNested() {
			next.Type.Fields = f.fields(next.Type.Fields, next.Type.Kind == schema.Map)
		} else if next.Type.String() != was.Type.String() {
			f.retype(was, next)
		}
	}
	return fields
}

// kept returns the native field whose values a field of the source shows, or nil.
func (f *schemaTranslator) kept(source *schema.Field) *schema.Field {
	was := f.Previous[source.ID]
	if was == nil {
		return nil
	}
	if !was.Type.Kind.IsNested() && !convert.Widens(&was.Type, &source.Type) && !f.converts {
		f.replaces = true
		return nil
	}
	native := f.native[was.ID]
	delete(f.native, was.ID)
	return native
}

func (f *schemaTranslator) retype(was, next *schema.Field) {
	f.steps = append(f.steps, fmt.Sprintf("changed %s from %s to %s", next.Name, was.Type, next.Type))
	if !convert.Widens(&was.Type, &next.Type) {
		from, to := &f.conversion.From, &f.conversion.To
		from.Fields = append(from.Fields, schema.Field{ID: was.ID, Name: next.Name, Type: was.Type})
		to.Fields = append(to.Fields, schema.Field{ID: was.ID, Name: next.Name, Type: next.Type})
	}
}

// edit returns the whole change.
func (f *schemaTranslator) edit(native schema.Schema) *evolve.Editor {
	before, after := f.Before.Schema, f.After.Schema
	f.index(before.Fields, native.Fields)
	fields := f.fields(after.Fields, false)
	for _, old := range before.Fields {
		if dropped := f.native[old.ID]; dropped != nil {
			f.steps = append(f.steps, "dropped "+dropped.Name)
		}
	}
	e := evolve.NewEditor(schema.Schema{Fields: fields}, f.lastID)
	e.Conversion, e.Narrows, e.Steps = f.conversion, len(f.conversion.From.Fields) > 0, f.steps
	return e
}

// withNullability returns a source's fields, each "not null" just if the native one is. Only then do equal rows have equal cells.
func withNullability(source, native []schema.Field) []schema.Field {
	fields := slices.Clone(source)
	for i := range fields {
		fields[i].Required, fields[i].Type.Fields = native[i].Required, withNullability(source[i].Type.Fields, native[i].Type.Fields)
	}
	return fields
}
