package mirror

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// substitutes has the kinds that Iceberg lacks, and the type that holds all values of each.
var substitutes = map[schema.Kind]schema.Type{
	schema.Int8: {Kind: schema.Int32}, schema.Int16: {Kind: schema.Int32},
	schema.Uint8: {Kind: schema.Int32}, schema.Uint16: {Kind: schema.Int32}, schema.Uint32: {Kind: schema.Int64},
	schema.Uint64: {Kind: schema.Decimal, Precision: 20}, schema.Float16: {Kind: schema.Float32},
	schema.JSON: {Kind: schema.String}, schema.Duration: {Kind: schema.Int64},
}

// ShownType returns the type in which engines see the values of a scalar type. A duration is the count of its unit.
func ShownType(t schema.Type) schema.Type {
	if substitute, has := substitutes[t.Kind]; has {
		return substitute
	} else if t.Unit != 0 {
		t.Unit = schema.Micro
	}
	if t.Zone != "" {
		t.Zone = "UTC"
	}
	return t
}

// icebergKinds has the kinds of ShownType that Iceberg names otherwise.
var icebergKinds = map[schema.Kind]spec.Kind{
	schema.Bool: spec.Boolean, schema.Int32: spec.Int, schema.Int64: spec.Long, schema.Float32: spec.Float, schema.Float64: spec.Double,
}

// TypeOf returns the Iceberg type of any type.
func TypeOf(t schema.Type) spec.Type {
	t = ShownType(t)
	shown := spec.Type{Kind: cmp.Or(icebergKinds[t.Kind], spec.Kind(t.Kind)), Precision: t.Precision, Scale: t.Scale, Length: t.Length}
	if t.Zone != "" {
		shown.Kind = spec.TimestampTZ
	} else if t.Length > 0 {
		shown.Kind = spec.Fixed
	}
	for _, f := range t.Fields {
		shown.Fields = append(shown.Fields, spec.Field{ID: f.ID, Name: f.Name, Required: f.Required, Type: TypeOf(f.Type)})
	}
	return shown
}

// SchemaOf returns the Iceberg schema of a definition. It has the table's field ids, and the definition's version as its id.
func SchemaOf(d meta.Definition) spec.Schema {
	s := spec.Schema{ID: int32(d.Version), Fields: TypeOf(schema.Type{Kind: schema.Struct, Fields: d.Schema.Fields}).Fields}
	for f := range s.All() {
		f.Doc = d.Comments[f.ID]
	}
	if !slices.ContainsFunc(d.Key, func(id int32) bool { return !s.Field(id).Required }) {
		s.IdentifierFieldIDs = d.Key
	}
	return s
}

// SpecOf returns the partition spec of a table's newest definition. Its id has a bit for each partition column that is left out.
func SpecOf(d meta.Definition) spec.PartitionSpec { return specOf(d, nil) }

// specOf leaves out a uuid, whose partitions engines do not read alike, and some retyped columns. Bounds prune by the first.
func specOf(d meta.Definition, retyped []int32) (p spec.PartitionSpec) {
	for i, id := range d.PartitionColumns() {
		if f := lake.FieldWithID(d.Schema, id); f.Type.Kind == schema.UUID || slices.Contains(retyped, id) {
			p.ID |= 1 << i
		} else {
			p.Fields = append(p.Fields, spec.PartitionField{Name: f.Name, Transform: spec.Identity, SourceID: id, FieldID: spec.FirstPartitionFieldID + int32(i)})
		}
	}
	return p
}

// promotes reports whether Iceberg reads the values of one scalar type of ShownType as those of another.
func promotes(from, to schema.Type) bool {
	switch {
	case from.Kind == schema.Int32 && to.Kind == schema.Int64, from.Kind == schema.Float32 && to.Kind == schema.Float64:
		return true
	case from.Kind == schema.Decimal && to.Kind == schema.Decimal:
		return from.Scale == to.Scale && from.Precision <= to.Precision
	}
	return convert.SameValues(&from, &to)
}

// isForeign reports whether some engine misreads a stored field, or fails on a file that has it even if it is not read.
func isForeign(f schema.Field) bool {
	kind := f.Type.Kind
	return !kind.IsNested() && kind != schema.Int8 && kind != schema.Int16 && !reflect.DeepEqual(f.Type, ShownType(f.Type))
}

// readsAs reports whether engines read some stored fields, none of them foreign, as the lake does under a later schema.
func readsAs(stored, later []schema.Field, parent schema.Kind) bool {
	shared := 0
	for _, to := range later {
		from := lake.FieldWithID(schema.Schema{Fields: stored}, to.ID)
		switch {
		case from == nil && !to.Required && parent == schema.Struct:
			continue
		case from == nil || to.Required && !from.Required:
			return false
		case to.Type.Kind.IsNested() && (from.Type.Kind != to.Type.Kind || !readsAs(from.Type.Fields, to.Type.Fields, to.Type.Kind)):
			return false
		case !to.Type.Kind.IsNested() && !promotes(ShownType(from.Type), ShownType(to.Type)):
			return false
		}
		shared++
	}
	return shared > 0 // with no field to read, an engine cannot tell a struct of nulls from a null
}

// form is how the versions of one definition are shown.
//
// Streams, and Flink's time travel, read old snapshots by the newest schema, and would take a decimal's digits at the wrong scale.
// So a field whose type does not promote to its newest type is shown in that type, wherever that keeps its values.
type form struct {
	meta.Definition // with the types that are shown
	schema          spec.Schema
	spec            spec.PartitionSpec
	own             *view.Projection // in the definition's own types
	// adapted has the fields that are shown in their newest types, as shapeOf gives them.
	adapted string
	// retyped lists the other columns whose types do not promote. Engines decode the bounds and partitions of
	// every snapshot by the newest types, so these columns have none.
	retyped []int32
}

func newForm(store storage.Store, d, newest meta.Definition) (f *form, err error) {
	f = &form{Definition: d}
	newestTypes := leafTypes(newest.Schema)
	f.Schema.Fields = convert.MapFields(d.Schema.Fields, func(_ int, was *schema.Field) {
		is, stays := newestTypes[was.ID]
		switch {
		case !stays || promotes(ShownType(was.Type), ShownType(is)) && (was.Type.Kind != schema.Duration || was.Type.Unit == is.Unit):
		case was.Untyped || keepsValues(was.Type.Kind, is.Kind):
			was.Type = is
			f.adapted += shapeOf(*was)
		default:
			f.retyped = append(f.retyped, was.ID)
		}
	})
	f.schema, f.spec = SchemaOf(f.Definition), specOf(f.Definition, f.retyped)
	f.own, err = view.NewProjection(read.ViewOf("", d, store), view.VersionFolder)
	return f, err
}

// keepsValues reports whether a value of one kind that fits another is still the same value there.
func keepsValues(from, to schema.Kind) bool {
	return scalar.IsNumber(from) && scalar.IsNumber(to) && (to.IsFloat() || !from.IsFloat()) || from == schema.Duration && to == from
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
		if was == nil && is.ID <= earlier.LastFieldID || was != nil && shapeOf(*was) != shapeOf(is) {
			return false
		}
	}
	// A file could be left with none of the columns.
	return slices.Equal(f.retyped, earlier.retyped) && f.Schema.Fields[0].ID == earlier.Schema.Fields[0].ID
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
// They have only the columns that the file has, in their stored types where Iceberg promotes those, so that the copy outlasts such changes.
func (f *form) copySchemas(stored schema.Schema) (values, footer schema.Schema) {
	storedTypes := leafTypes(stored)
	fields := slices.DeleteFunc(slices.Clone(f.Schema.Fields), func(c schema.Field) bool { return lake.FieldWithID(stored, c.ID) == nil })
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
