package mirror

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// form is how the versions of one definition are shown.
//
// Engines bind filters, bounds and streams to the newest schema, whichever snapshot they read, since Iceberg lets a field change only by a
// promotion. Any other change would give them wrong rows. So a field is shown in its newest type unless it promotes to that, and as
// required if it is so now. A version with a value that does not fit has no snapshot.
type form struct {
	meta.Definition // with the fields as they are shown
	schema          spec.Schema
	spec            spec.PartitionSpec
	own             *view.Projection // in the definition's own types
	// adapted has the fields that are shown otherwise than they are defined, as shapeOf gives them.
	adapted string
	// ofText has those that are converted to or from text, where the result depends on both types and not just on the value.
	ofText convert.Conversion
}

func newForm(store storage.Store, d, newest meta.Definition) (f *form, err error) {
	f = &form{Definition: d, ofText: convert.Conversion{Version: manifest.Forever}}
	newestFields := map[int32]*schema.Field{}
	convert.MapFields(newest.Schema.Fields, func(_ int, is *schema.Field) { newestFields[is.ID] = is })
	f.Schema.Fields = convert.MapFields(d.Schema.Fields, func(_ int, shown *schema.Field) {
		was, is := *shown, newestFields[shown.ID]
		if is == nil {
			return
		}
		if shown.Required = was.Required || is.Required; needsConversion(was.Type, is.Type) {
			if shown.Type = is.Type; ShownType(was.Type).Kind == schema.String || ShownType(is.Type).Kind == schema.String {
				f.ofText.From.Fields, f.ofText.To.Fields = append(f.ofText.From.Fields, was), append(f.ofText.To.Fields, *is)
			}
		}
		if shape := shapeOf(*shown); shape != shapeOf(was) {
			f.adapted += shape
		}
	})
	f.schema, f.spec = SchemaOf(f.Definition), SpecOf(f.Definition)
	f.own, err = view.NewProjection(read.ViewOf("", d, store), view.VersionFolder)
	return f, err
}

// needsConversion reports whether engines would misread the values of one scalar type as those of a later one.
func needsConversion(was, is schema.Type) bool {
	if was.Kind == schema.Duration && is.Kind == schema.Duration {
		return was.Unit != is.Unit
	}
	return !was.Kind.IsNested() && !is.Kind.IsNested() && !promotes(ShownType(was), ShownType(is))
}

func (f *form) textShape() string {
	return shapeOf(f.ofText.From.Fields...) + shapeOf(f.ofText.To.Fields...)
}

// leafTypes returns the types of the scalar fields at any depth, by id.
func leafTypes(s schema.Schema) map[int32]schema.Type {
	types := map[int32]schema.Type{}
	for _, leaf := range parquetio.LeafFields(nil, s.Fields) {
		types[leaf.ID] = leaf.Type
	}
	return types
}

// keepsEntries reports whether the manifest entries of an earlier form are right in this one. They are if columns were only added, renamed or dropped.
func (f *form) keepsEntries(earlier *form) bool {
	for _, is := range f.Schema.Fields {
		was := lake.FieldWithID(earlier.Schema, is.ID)
		if was == nil && (is.Required || is.ID <= earlier.LastFieldID) || was != nil && shapeOf(*was) != shapeOf(is) {
			return false
		}
	}
	// A file could be left with none of the columns.
	return f.textShape() == earlier.textShape() && f.Schema.Fields[0].ID == earlier.Schema.Fields[0].ID
}

// shapeOf returns a text that has all that some fields say about their values, and not their names.
func shapeOf(fields ...schema.Field) string {
	var shape []byte
	for _, f := range fields {
		if shape = fmt.Append(shape, f.ID, f.Required, f.Type.Kind); f.Type.Kind.IsNested() {
			shape = fmt.Appendf(shape, "<%s>,", shapeOf(f.Type.Fields...))
		} else {
			shape = fmt.Appendf(shape, " %s,", f.Type)
		}
	}
	return string(shape)
}

// copySchemas returns the schema to which a file's values are converted, and the same with the types that the copy's footer gives.
// They have only the columns that the file has or must have, in their stored types where Iceberg promotes those, so that the copy outlasts such changes.
func (f *form) copySchemas(stored schema.Schema) (values, footer schema.Schema) {
	storedTypes := leafTypes(stored)
	fields := slices.DeleteFunc(slices.Clone(f.Schema.Fields), func(c schema.Field) bool { return !c.Required && lake.FieldWithID(stored, c.ID) == nil })
	if len(fields) == 0 {
		fields = f.Schema.Fields
	}
	values.Fields = convert.MapFields(fields, func(_ int, c *schema.Field) {
		*c = schema.Field{ID: c.ID, Name: c.Name, Type: c.Type, Required: c.Required}
		if c.Type.Kind.IsNested() || c.Type.Kind == schema.Duration {
			return
		}
		was := ShownType(storedTypes[c.ID])
		if c.Type = ShownType(c.Type); promotes(was, c.Type) {
			c.Type = was
		}
	})
	footer.Fields = convert.MapFields(values.Fields, func(_ int, c *schema.Field) { c.Type = ShownType(c.Type) })
	return values, footer
}
