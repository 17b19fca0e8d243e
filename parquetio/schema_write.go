package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// physicalKind returns the physical type in which we store a scalar type.
func physicalKind(t *schema.Type) format.Type {
	switch width := batch.Width(t); {
	case t.Kind == schema.Bool:
		return format.Boolean
	case t.Kind == schema.Float32:
		return format.Float
	case t.Kind == schema.Float64:
		return format.Double
	case width == 0:
		return format.ByteArray
	case t.Kind == schema.Binary || width != 4 && width != 8:
		return format.FixedLenByteArray
	case width == 4:
		return format.Int32
	}
	return format.Int64
}

// schemaWriter lists a schema depth first, with the path to each leaf.
type schemaWriter struct {
	elements []format.SchemaElement
	paths    [][]string
}

func writeSchema(s schema.Schema) (elements []format.SchemaElement, paths [][]string) {
	w := schemaWriter{make([]format.SchemaElement, 1, 1+len(s.Fields)), make([][]string, 0, len(s.Fields))}
	w.elements[0] = format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(s.Fields)))}
	for _, f := range s.Fields {
		w.field(f, nil)
	}
	return w.elements, w.paths
}

func (w *schemaWriter) field(f schema.Field, path []string) {
	path = append(slices.Clip(path), f.Name)
	e := format.SchemaElement{Name: f.Name, FieldID: f.ID, RepetitionType: thrift.New(format.Optional)}
	if f.Required {
		e.RepetitionType.Set(format.Required)
	}
	members := thrift.New(int32(len(f.Type.Fields)))
	entry := format.SchemaElement{RepetitionType: thrift.New(format.Repeated), NumChildren: members}
	switch f.Type.Kind {
	case schema.Struct:
		e.NumChildren = members
	case schema.List:
		e.LogicalType.Value, e.ConvertedType, entry.Name = new(format.ListType), thrift.New(deprecated.List), "list"
	case schema.Map:
		e.LogicalType.Value, e.ConvertedType, entry.Name = new(format.MapType), thrift.New(deprecated.Map), "key_value"
	default:
		describeScalar(&e, &f.Type)
		w.paths = append(w.paths, path)
	}
	if entry.Name == "" {
		w.elements = append(w.elements, e)
	} else {
		e.NumChildren.Set(1)
		w.elements, path = append(w.elements, e, entry), append(path, entry.Name)
	}
	for _, member := range f.Type.Fields {
		w.field(member, path)
	}
}

// plainAnnotations has the logical types that take no parameters.
var plainAnnotations = map[schema.Kind]format.LogicalTypeValue{
	schema.String: &format.StringType{}, schema.JSON: &format.JsonType{}, schema.UUID: &format.UUIDType{},
	schema.Float16: &format.Float16Type{}, schema.Date: &format.DateType{},
}

var timeUnits = map[schema.Unit]format.TimeUnit{
	schema.Milli: {Value: &format.MilliSeconds{}}, schema.Micro: {Value: &format.MicroSeconds{}}, schema.Nano: {Value: &format.NanoSeconds{}},
}

func describeScalar(e *format.SchemaElement, t *schema.Type) {
	if e.Type.Set(physicalKind(t)); e.Type.V == format.FixedLenByteArray {
		e.TypeLength.Set(int32(batch.Width(t)))
	}
	e.LogicalType.Value = plainAnnotations[t.Kind]
	switch bits, signed := t.Kind.IntegerBits(); {
	case bits > 0 && (bits < 32 || !signed):
		e.LogicalType.Value = &format.IntType{BitWidth: int8(bits), IsSigned: signed}
	case t.Kind == schema.JSON:
		e.ConvertedType.Set(deprecated.Json)
	case t.Kind == schema.Time:
		e.LogicalType.Value = &format.TimeType{Unit: timeUnits[t.Unit]}
	case t.Kind == schema.Timestamp:
		e.LogicalType.Value = &format.TimestampType{Unit: timeUnits[t.Unit], IsAdjustedToUTC: t.Zone != ""}
	case t.Kind == schema.Decimal:
		e.LogicalType.Value = &format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}
		e.ConvertedType.Set(deprecated.Decimal)
		e.Precision.Set(int32(t.Precision))
		e.Scale.Set(int32(t.Scale))
	}
	// Older readers know only converted types, whose times and timestamps all have a zone.
	for converted, c := range convertedTypes {
		sameType := c.Kind == t.Kind && c.Unit == t.Unit && (t.Unit == 0 || t.Zone != "")
		if sameType && converted != deprecated.Enum && converted != deprecated.Json {
			e.ConvertedType.Set(converted)
		}
	}
}
