package parquetio

import (
	"slices"

	"lakefs-mount/schema"
)

// StoredSchema is Schema for a file from OpenStored, with the field ids that it was written with.
func (f *File) StoredSchema() schema.Schema {
	elements := f.footer.Schema[1:] // after the root
	var identified func([]schema.Field) []schema.Field
	identified = func(fields []schema.Field) []schema.Field {
		fields = slices.Clone(fields)
		for i := range fields {
			t := &fields[i].Type
			fields[i].ID, elements = elements[0].FieldID, elements[1:]
			if t.Kind == schema.List || t.Kind == schema.Map {
				elements = elements[1:] // the repeated group is no field
			}
			t.Fields = identified(t.Fields)
		}
		return fields
	}
	return schema.Schema{Fields: identified(f.Schema().Fields)}
}
