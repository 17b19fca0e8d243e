package mirror

import (
	"cmp"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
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

// SpecOf returns the partition spec of a definition. It leaves out a uuid, whose partitions engines do not read alike, and its id has a bit
// for each such column.
func SpecOf(d meta.Definition) (p spec.PartitionSpec) {
	for i, id := range d.PartitionColumns() {
		if f := lake.FieldWithID(d.Schema, id); f.Type.Kind == schema.UUID {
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
