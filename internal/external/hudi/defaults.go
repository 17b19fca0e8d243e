package hudi

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/schema"
)

// defaults holds, by alias, the value that each field shows in a file that lacks it. A required field with
// no usable default makes reading such a file an error.
type defaults map[string]fieldDefault

type fieldDefault struct {
	value      convert.Default
	isRequired bool
	members    defaults
}

// defaultsOf returns the defaults of the fields at a path in a schema. aliased has the same fields under their aliases.
func defaultsOf(written *avroio.Schema, path []string, fields, aliased []schema.Field) defaults {
	found := defaults{}
	for i := range fields {
		path := append(slices.Clip(path), fields[i].Name)
		d := fieldDefault{written.DefaultOf(path), fields[i].Required, defaultsOf(written, path, fields[i].Type.Fields, aliased[i].Type.Fields)}
		if d.value.IsSet || len(d.members) > 0 {
			found[aliased[i].Name] = d
		}
	}
	return found
}

// byID returns the defaults by field id, for fields that are named by alias.
//
// A base file gets only the defaults of required fields. Hudi's queries read a base file as plain Parquet, where an absent column is null,
// but decode a log block with Avro, which fills in every default.
func (all defaults) byID(fields []schema.Field, isOfLog bool) map[int32]convert.Default {
	found := map[int32]convert.Default{}
	var visit func(defaults, []schema.Field)
	visit = func(some defaults, fields []schema.Field) {
		for i := range fields {
			d := some[fields[i].Name]
			if d.value.IsSet && (d.isRequired || isOfLog) {
				found[fields[i].ID] = d.value
			}
			visit(d.members, fields[i].Type.Fields)
		}
	}
	visit(all, fields)
	return found
}
