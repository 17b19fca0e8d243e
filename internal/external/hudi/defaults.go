package hudi

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/schema"
)

// defaults holds what the fields of a schema show in a file that lacks them, by their aliases.
type defaults map[string]fieldDefault

type fieldDefault struct {
	value      convert.Default
	isRequired bool
	members    defaults
}

// defaultsOf takes some fields of a schema, at a path, and the same under their aliases. It leaves out those with no default in them.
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

// byID returns them for some numbered fields that go by their aliases.
//
// A base file takes only those of required fields. Hudi's queries read it as plain Parquet, where an absent column is null,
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
