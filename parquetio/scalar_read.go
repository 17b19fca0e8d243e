package parquetio

import (
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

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
