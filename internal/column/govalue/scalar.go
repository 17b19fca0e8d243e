package govalue

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/google/uuid"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// codec converts between a Go type and the values of one column type.
type codec struct {
	schema.Type
	get func(dst []byte, v reflect.Value) ([]byte, error)
	set func(v reflect.Value, value []byte) error
}

var errZone = errors.New("its zone would be lost, as the column has none; give it in time.UTC")

// codecOf returns the codec of a scalar Go type, or nil for any other type. A Go type that stands for
// several column types, as time.Time does, takes the type of the column if it can.
func codecOf(t reflect.Type, column schema.Type) *codec {
	like := func(isUsable bool, usual schema.Type) schema.Type {
		if isUsable {
			return column
		}
		return usual
	}
	kind, isKnown := t.Kind(), column.Kind != "" && column.Kind != schema.Null && !column.Kind.IsNested()
	switch {
	case t == reflect.TypeFor[time.Time]():
		return timeCodec(like(column.Kind == schema.Date || column.Kind == schema.Timestamp, schema.Type{Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"}))
	case t == reflect.TypeFor[time.Duration]():
		return durationCodec(like(column.Kind == schema.Time || column.Kind == schema.Duration, schema.Type{Kind: schema.Duration, Unit: schema.Nano}))
	case t == reflect.TypeFor[json.Number]():
		return textCodec(t, like(scalar.IsNumber(column.Kind), schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: 9}))
	case t == reflect.TypeFor[json.RawMessage]():
		return bytesCodec(schema.Type{Kind: schema.JSON})
	case kind == reflect.Array && t.Len() == 16 && t.Elem() == reflect.TypeFor[byte]() && (column.Kind == schema.UUID || !isKnown && t.Name() == "UUID"):
		return bytesCodec(schema.Type{Kind: schema.UUID})
	case hasText(t) && (kind == reflect.Struct || !isKnown || column.Kind == schema.String):
		return textCodec(t, like(isKnown, schema.Type{Kind: schema.String}))
	case kind == reflect.String:
		return textCodec(t, schema.Type{Kind: schema.String})
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]() && column.Kind != schema.List:
		return bytesCodec(schema.Type{Kind: schema.Binary})
	case kind == reflect.Array && t.Elem() == reflect.TypeFor[byte]() && t.Len() > 0:
		return bytesCodec(schema.Type{Kind: schema.Binary, Length: t.Len()})
	case kind == reflect.Int || kind == reflect.Uint:
		return numberCodec(schema.Type{Kind: schema.Kind(fmt.Sprint(kind, "64"))})
	case kind >= reflect.Bool && kind <= reflect.Float64 && kind != reflect.Uintptr:
		return numberCodec(schema.Type{Kind: schema.Kind(kind.String())})
	}
	return nil
}

func isScalar(t reflect.Type) bool { return codecOf(t, schema.Type{}) != nil }

func numberCodec(t schema.Type) *codec {
	width := batch.Width(&t)
	get := func(dst []byte, v reflect.Value) ([]byte, error) {
		switch {
		case v.CanInt():
			return batch.AppendInt(dst, v.Int(), width), nil
		case v.CanUint():
			return batch.AppendInt(dst, int64(v.Uint()), width), nil
		case v.CanFloat():
			return scalar.AppendFloat(dst, v.Float(), width), nil
		case v.Bool():
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	}
	return &codec{t, get, func(v reflect.Value, value []byte) error {
		switch {
		case v.CanInt():
			v.SetInt(batch.Int(value))
		case v.CanUint():
			v.SetUint(batch.Uint(value))
		case v.CanFloat():
			v.SetFloat(scalar.Float(value))
		default:
			v.SetBool(value[0] != 0)
		}
		return nil
	}}
}

// bytesCodec is for a slice or an array of bytes.
func bytesCodec(t schema.Type) *codec {
	get := func(dst []byte, v reflect.Value) ([]byte, error) { return append(dst, addressable(v).Bytes()...), nil }
	return &codec{t, get, func(v reflect.Value, value []byte) error {
		if v.Kind() == reflect.Array {
			copy(v.Bytes(), value)
		} else {
			v.SetBytes(append([]byte{}, value...))
		}
		return nil
	}}
}

// addressable returns v, or a copy of it whose address can be taken.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// textValue is a type with a text form, such as big.Int or the decimal of a library.
type textValue interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// hasText reports whether a type is a textValue whose text holds all of it. A struct that embeds a textValue,
// such as time.Time, inherits its methods, and their text would leave the struct's other fields out.
func hasText(t reflect.Type) bool {
	implements := func(t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[textValue]()) }
	inherits, visible := false, 0
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if f := t.Field(i); f.Anonymous || f.IsExported() {
			inherits = inherits || f.Anonymous && implements(pointee(f.Type))
			visible++
		}
	}
	return implements(t) && (!inherits || visible == 1)
}

// textCodec is for a string or a textValue, whose text spells a value of the type.
func textCodec(goType reflect.Type, t schema.Type) *codec {
	var text []byte
	isPlain := !hasText(goType)
	get := func(dst []byte, v reflect.Value) (_ []byte, err error) {
		if isPlain {
			text = append(text[:0], v.String()...)
			return scalar.Parse(dst, &t, text)
		}
		marshaled, err := addressable(v).Addr().Interface().(textValue).MarshalText()
		if err != nil {
			return dst, err
		}
		return scalar.Parse(dst, &t, marshaled)
	}
	return &codec{t, get, func(v reflect.Value, value []byte) error {
		if text = scalar.Format(text[:0], &t, value); !isPlain {
			return v.Addr().Interface().(textValue).UnmarshalText(text)
		}
		v.SetString(string(text))
		return nil
	}}
}

// timeCodec reads times in UTC, as a program may lack the database of zones.
func timeCodec(t schema.Type) *codec {
	get := func(dst []byte, v reflect.Value) ([]byte, error) {
		at, _ := reflect.TypeAssert[time.Time](v)
		if t.Zone == "" && at.Location() != time.UTC {
			return dst, errZone
		}
		ticks, err := scalar.InstantTicks(&t, at.Unix(), int64(at.Nanosecond()))
		if errors.Is(err, scalar.ErrDigits) {
			err = fmt.Errorf("%w, unless you first drop them with its method Truncate", err)
		} else if err != nil && at.IsZero() {
			err = fmt.Errorf("%w, so a time that may be unset needs a *time.Time", err)
		}
		return batch.AppendInt(dst, ticks, batch.Width(&t)), err
	}
	return &codec{t, get, func(v reflect.Value, value []byte) error {
		ticks, unit, at := batch.Int(value), int64(t.Unit), v.Addr().Interface().(*time.Time)
		if t.Kind == schema.Date {
			ticks, unit = ticks*scalar.SecondsPerDay, 1
		}
		*at = time.Unix(ticks/unit, ticks%unit*(1e9/unit)).UTC()
		return nil
	}}
}

// durationCodec is for a duration, or a time of day as the duration since midnight.
func durationCodec(t schema.Type) *codec {
	get := func(dst []byte, v reflect.Value) ([]byte, error) {
		if t.Kind == schema.Time && (v.Int() < 0 || v.Int() >= int64(24*time.Hour)) {
			return dst, scalar.ErrRange
		}
		ticks, err := scalar.Rescale(v.Int(), schema.Nano, t.Unit)
		return batch.AppendInt(dst, ticks, batch.Width(&t)), err
	}
	return &codec{t, get, func(v reflect.Value, value []byte) error {
		nanoseconds, err := scalar.Rescale(batch.Int(value), t.Unit, schema.Nano)
		v.SetInt(nanoseconds)
		return err
	}}
}

// scalarEncoder returns a function that gives a Go value as a value of a column type, or nil if the types do not
// convert. The result is valid until the next call. The error wraps the reason, such as scalar.ErrRange.
func scalarEncoder(t reflect.Type, column *schema.Type) func(reflect.Value) ([]byte, error) {
	c := codecOf(t, *column)
	if c == nil || column.Kind.IsNested() {
		return nil
	}
	cast, isPossible := convert.CastFor(&c.Type, column, false)
	if !isPossible {
		return nil
	}
	var own, converted []byte
	return func(v reflect.Value) (value []byte, err error) {
		own, err = c.get(own[:0], v)
		if value = own; err == nil && cast != nil {
			converted, err = cast(converted[:0], own)
			value = converted
		}
		if err != nil {
			return nil, scalar.ValueError(fmt.Append(nil, v), column, err)
		}
		return value, nil
	}
}

// naturalType returns the Go type in which an interface holds the values of a column type.
func naturalType(t *schema.Type) reflect.Type {
	if t.Kind == schema.Map {
		switch key := naturalType(&t.Fields[0].Type); {
		case key == reflect.TypeFor[string]():
			return reflect.TypeFor[map[string]any]()
		case key.Comparable():
			return reflect.TypeFor[map[any]any]()
		}
		return reflect.TypeFor[[]map[string]any]()
	}
	return reflect.TypeOf(map[schema.Kind]any{
		schema.Bool: false, schema.Int8: int8(0), schema.Int16: int16(0), schema.Int32: int32(0), schema.Int64: int64(0),
		schema.Uint8: uint8(0), schema.Uint16: uint16(0), schema.Uint32: uint32(0), schema.Uint64: uint64(0),
		schema.Float16: float32(0), schema.Float32: float32(0), schema.Float64: float64(0), schema.Decimal: json.Number(""),
		schema.String: "", schema.JSON: json.RawMessage{}, schema.Binary: []byte{}, schema.UUID: uuid.UUID{},
		schema.Date: time.Time{}, schema.Timestamp: time.Time{}, schema.Time: time.Duration(0), schema.Duration: time.Duration(0),
		schema.List: []any{}, schema.Struct: map[string]any{},
	}[t.Kind])
}
