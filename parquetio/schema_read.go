package parquetio

import (
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/variant"
	"lakefs-mount/schema"
)

// element is a node of the schema tree, which a footer lists depth first.
type element struct {
	*format.SchemaElement
	children []element
}

func (e element) is(repetition format.FieldRepetitionType) bool {
	return e.RepetitionType.Valid && e.RepetitionType.V == repetition
}

func (e element) isGroup() bool { return len(e.children) > 0 || !e.Type.Valid }

func (e element) converted(kind deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == kind
}

func readTree(list []format.SchemaElement, depth int) (e element, rest []format.SchemaElement, err error) {
	if len(list) == 0 {
		return e, nil, invalid("its schema is cut short")
	}
	if depth > 2*schema.MaxDepth+2 { // a list or map takes two levels
		return e, nil, fmt.Errorf("its types are nested more than %d deep, which is the limit; flatten them", schema.MaxDepth)
	}
	e.SchemaElement, rest = &list[0], list[1:]
	for range e.NumChildren.V {
		var child element
		if child, rest, err = readTree(rest, depth+1); err != nil {
			return e, nil, err
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

// read converts a footer's schema. Each leaf keeps the levels that it has in the file, whichever legacy form its lists and maps have.
func (r *schemaReader) read(list []format.SchemaElement) (s schema.Schema, physicals []physical, err error) {
	root, rest, err := readTree(list, 0)
	if err != nil {
		return s, nil, err
	}
	if len(rest) > 0 {
		return s, nil, invalid("its schema has elements outside the root")
	}
	r.variants = map[leafRange]bool{}
	s.Fields = r.fields(root.children)
	if r.err == nil {
		r.err = schema.Schema{Fields: withVariants(s.Fields, r.variants, new(int))}.Validate()
	}
	return s, r.physicals, r.err
}

type schemaReader struct {
	keepsIDs bool
	// keepsJSON is set for our own files. Another writer's JSON column may hold any text, so it is read as a string.
	keepsJSON bool
	physicals []physical
	variants  map[leafRange]bool
	err       error
}

func (r *schemaReader) fields(elements []element) []schema.Field {
	fields := make([]schema.Field, len(elements))
	for i, e := range elements {
		fields[i] = r.field(e)
	}
	return fields
}

func (r *schemaReader) field(e element) schema.Field {
	if !e.is(format.Required) && !e.is(format.Optional) && !e.is(format.Repeated) {
		r.err = invalid("column %q is neither required, optional nor repeated", e.Name)
	}
	f := schema.Field{Name: e.Name, Type: r.typeOf(e), Required: !e.is(format.Optional)}
	if r.keepsIDs {
		f.ID = e.FieldID
	}
	if e.is(format.Repeated) {
		f.Type = listOfRequired(f.Type)
	}
	return f
}

func listOfRequired(t schema.Type) schema.Type {
	return schema.ListOf(schema.Field{Type: t, Required: true})
}

func (r *schemaReader) typeOf(e element) schema.Type {
	if !e.isGroup() {
		t, p, err := readScalar(e)
		if err != nil {
			r.err = fmt.Errorf("column %q: %w", e.Name, err)
		}
		if r.keepsJSON && t.Kind == schema.String && e.converted(deprecated.Json) {
			t.Kind = schema.JSON
		}
		r.physicals = append(r.physicals, p)
		return t
	}
	if len(e.children) == 1 && e.children[0].is(format.Repeated) {
		_, isList := e.LogicalType.Value.(*format.ListType)
		_, isMap := e.LogicalType.Value.(*format.MapType)
		isMap = isMap || e.converted(deprecated.Map) || e.converted(deprecated.MapKeyValue)
		switch entry := e.children[0]; {
		case isMap && len(entry.children) == 2:
			return schema.MapOf(r.field(entry.children[0]), r.field(entry.children[1]))
		case isMap || isList || e.converted(deprecated.List):
			return r.list(e.Name, entry)
		}
	}
	first := len(r.physicals)
	t := schema.Type{Kind: schema.Struct, Fields: r.fields(e.children)}
	_, isVariant := e.LogicalType.Value.(*format.VariantType)
	switch isGroup := variant.IsGroup(&t); {
	case isVariant && !isGroup && r.err == nil:
		r.err = invalid("column %q is called a variant, but does not have the fields of one", e.Name)
	case isVariant, isGroup && schema.Schema{Fields: t.Fields}.Validate() != nil: // fields such as "a" and "A" can only be a variant's keys
		r.variants[leafRange{first, len(r.physicals)}] = true
	}
	return t
}

// list follows the backward-compatibility rules of Parquet's LogicalTypes.md.
func (r *schemaReader) list(name string, entry element) schema.Type {
	entryIsElement := len(entry.children) != 1 || entry.children[0].is(format.Repeated) ||
		entry.Name == "array" || entry.Name == name+"_tuple"
	if entryIsElement {
		return listOfRequired(r.typeOf(entry))
	}
	return schema.ListOf(r.field(entry.children[0]))
}

// physical describes how a file stores a leaf.
type physical struct {
	kind  format.Type
	width int // bytes in a decoded value; 0 if that varies
	// normalize converts a value to the layout of package batch. It is nil if the value already has that layout.
	normalize func(dst, value []byte) ([]byte, error)
	variant   *variantGroup // set if the leaf is assembled from the leaves of a variant group
}

var plainTypes = map[format.Type]struct {
	schema.Type
	width int
}{
	format.Boolean:           {schema.Type{Kind: schema.Bool}, 1},
	format.Int32:             {schema.Type{Kind: schema.Int32}, 4},
	format.Int64:             {schema.Type{Kind: schema.Int64}, 8},
	format.Int96:             {schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}, 12},
	format.Float:             {schema.Type{Kind: schema.Float32}, 4},
	format.Double:            {schema.Type{Kind: schema.Float64}, 8},
	format.ByteArray:         {schema.Type{Kind: schema.Binary}, 0},
	format.FixedLenByteArray: {schema.Type{Kind: schema.Binary}, 0},
}

var (
	signedKinds   = map[int8]schema.Kind{8: schema.Int8, 16: schema.Int16, 32: schema.Int32, 64: schema.Int64}
	unsignedKinds = map[int8]schema.Kind{8: schema.Uint8, 16: schema.Uint16, 32: schema.Uint32, 64: schema.Uint64}

	convertedTypes = map[deprecated.ConvertedType]schema.Type{
		deprecated.UTF8: {Kind: schema.String}, deprecated.Enum: {Kind: schema.String}, deprecated.Json: {Kind: schema.String},
		deprecated.Int8: {Kind: schema.Int8}, deprecated.Int16: {Kind: schema.Int16},
		deprecated.Uint8: {Kind: schema.Uint8}, deprecated.Uint16: {Kind: schema.Uint16},
		deprecated.Uint32: {Kind: schema.Uint32}, deprecated.Uint64: {Kind: schema.Uint64},
		deprecated.Date:            {Kind: schema.Date},
		deprecated.TimeMillis:      {Kind: schema.Time, Unit: schema.Milli},
		deprecated.TimeMicros:      {Kind: schema.Time, Unit: schema.Micro},
		deprecated.TimestampMillis: {Kind: schema.Timestamp, Unit: schema.Milli, Zone: "UTC"},
		deprecated.TimestampMicros: {Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"},
	}
)

func readScalar(e element) (schema.Type, physical, error) {
	plain, known := plainTypes[e.Type.V]
	t, p := plain.Type, physical{kind: e.Type.V, width: plain.width}
	if p.kind == format.FixedLenByteArray {
		t.Length, p.width = int(e.TypeLength.V), int(e.TypeLength.V)
		known = p.width > 0 && p.width < 1<<24
	}
	if !known {
		return t, p, invalid("its physical type is unknown")
	}
	t = annotatedType(e, t)

	isBytes := p.kind == format.ByteArray || p.kind == format.FixedLenByteArray
	switch {
	case t.Kind == schema.Null:
		p.normalize = func(dst, _ []byte) ([]byte, error) { return dst, invalid("a column of nulls holds a value") }
	case t.Kind == schema.Decimal && t.Precision > schema.MaxPrecision:
		return t, p, fmt.Errorf("%s has more than %d digits, which common readers would round; write it as a string", t, schema.MaxPrecision)
	case t.Kind == schema.Decimal && (t.Precision < 1 || t.Scale < 0 || t.Scale > t.Precision):
		return t, p, invalid("%s is not a decimal type", t)
	case t.Kind == schema.Decimal && (isBytes || p.kind == format.Int32 || p.kind == format.Int64):
		if p.kind != physicalKind(&t) || p.width != batch.Width(&t) {
			p.normalize = resizeDecimal(isBytes, batch.Width(&t))
		}
	case p.kind == format.Int96 && t.Kind == schema.Timestamp:
		t = plain.Type // File.int96Reader normalizes it, as that depends on the footer's entries
	case e.converted(deprecated.Interval) && p.width == 12:
		t, p.normalize = schema.Type{Kind: schema.Duration, Unit: schema.Milli}, intervalToMillis
	case t.Kind == "" || (t.Kind == schema.Time || t.Kind == schema.Timestamp) && t.Unit == 0,
		p.kind != physicalKind(&t) || p.width != batch.Width(&t):
		return t, p, invalid("its annotation does not suit %s values", p.kind)
	}
	return t, p, nil
}

// annotatedType returns the type that e's annotation gives, or plain if e has no known annotation.
func annotatedType(e element, plain schema.Type) schema.Type {
	switch logical := e.LogicalType.Value.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return schema.Type{Kind: schema.String}
	case *format.UUIDType:
		return schema.Type{Kind: schema.UUID}
	case *format.Float16Type:
		return schema.Type{Kind: schema.Float16}
	case *format.DateType:
		return schema.Type{Kind: schema.Date}
	case *format.NullType:
		return schema.Type{Kind: schema.Null}
	case *format.DecimalType:
		return schema.Type{Kind: schema.Decimal, Precision: int(logical.Precision), Scale: int(logical.Scale)}
	case *format.TimeType:
		return schema.Type{Kind: schema.Time, Unit: readUnit(logical.Unit)}
	case *format.TimestampType:
		t := schema.Type{Kind: schema.Timestamp, Unit: readUnit(logical.Unit)}
		if logical.IsAdjustedToUTC {
			t.Zone = "UTC"
		}
		return t
	case *format.IntType:
		if logical.IsSigned {
			return schema.Type{Kind: signedKinds[logical.BitWidth]}
		}
		return schema.Type{Kind: unsignedKinds[logical.BitWidth]}
	}
	if e.converted(deprecated.Decimal) {
		return schema.Type{Kind: schema.Decimal, Precision: int(e.Precision.V), Scale: int(e.Scale.V)}
	}
	if t, known := convertedTypes[e.ConvertedType.V]; known && e.ConvertedType.Valid {
		return t
	}
	return plain
}

func readUnit(unit format.TimeUnit) schema.Unit {
	if unit.Value == nil {
		return 0
	}
	return schema.Unit(time.Second / unit.Value.Duration())
}
