package schema

import (
	"fmt"
	"strings"
)

// Kind is the family of a type. Its value is the family's name in type text.
type Kind string

// The kinds of type.
const (
	// Null is the type of an input column that holds only nulls. No table has it.
	Null      Kind = "null"
	Bool      Kind = "bool"
	Int8      Kind = "int8"
	Int16     Kind = "int16"
	Int32     Kind = "int32"
	Int64     Kind = "int64"
	Uint8     Kind = "uint8"
	Uint16    Kind = "uint16"
	Uint32    Kind = "uint32"
	Uint64    Kind = "uint64"
	Float16   Kind = "float16"
	Float32   Kind = "float32"
	Float64   Kind = "float64"
	Decimal   Kind = "decimal"
	String    Kind = "string"
	JSON      Kind = "json" // one JSON value, as text
	Binary    Kind = "binary"
	UUID      Kind = "uuid"
	Date      Kind = "date"
	Time      Kind = "time"
	Timestamp Kind = "timestamp"
	Duration  Kind = "duration"
	List      Kind = "list"
	Map       Kind = "map"
	Struct    Kind = "struct"
)

// IntegerBits returns the size and signedness of an integer kind; bits is 0 for other kinds.
func (k Kind) IntegerBits() (bits int, signed bool) {
	switch k {
	case Int8, Uint8:
		return 8, k == Int8
	case Int16, Uint16:
		return 16, k == Int16
	case Int32, Uint32:
		return 32, k == Int32
	case Int64, Uint64:
		return 64, k == Int64
	}
	return 0, false
}

// IsInteger reports whether k is a signed or unsigned integer.
func (k Kind) IsInteger() bool {
	bits, _ := k.IntegerBits()
	return bits > 0
}

// IsFloat reports whether k is a floating-point number.
func (k Kind) IsFloat() bool { return k == Float16 || k == Float32 || k == Float64 }

// IsNested reports whether k is a list, a map or a struct.
func (k Kind) IsNested() bool { return k == List || k == Map || k == Struct }

// Unit is the resolution of a time, timestamp or duration, in ticks per second.
type Unit int64

// The units. Only a duration can count whole seconds.
const (
	Second Unit = 1
	Milli  Unit = 1e3
	Micro  Unit = 1e6
	Nano   Unit = 1e9
)

var unitNames = map[Unit]string{Second: "s", Milli: "ms", Micro: "us", Nano: "ns"}

func (u Unit) String() string { return unitNames[u] }

// Type is the type of a field. Only the members that apply to its Kind are set.
type Type struct {
	Kind      Kind
	Precision int     // digits of a decimal
	Scale     int     // digits of a decimal after the point
	Length    int     // bytes of a fixed-size binary; 0 if sizes vary
	Unit      Unit    // resolution of a time, timestamp or duration
	Zone      string  // time zone of a timestamp; empty for wall-clock time
	Fields    []Field // a struct's fields, a list's element, or a map's key and value
}

// String returns the type as Parse reads it.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("binary(%d)", t.Length)
	case t.Zone != "":
		return fmt.Sprintf("timestamp(%s, %s)", t.Unit, t.Zone)
	case t.Unit != 0:
		return fmt.Sprintf("%s(%s)", t.Kind, t.Unit)
	case t.Kind == Struct:
		return "struct<" + Schema{Fields: t.Fields}.String() + ">"
	case t.Kind.IsNested():
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = f.Type.String()
			if isKey := t.Kind == Map && i == 0; f.Required && !isKey {
				members[i] += " not null"
			}
		}
		return string(t.Kind) + "<" + strings.Join(members, ", ") + ">"
	}
	return string(t.Kind)
}

// ListOf returns the type of a list with the given element. The element's name is ignored.
func ListOf(element Field) Type {
	element.Name = "element"
	return Type{Kind: List, Fields: []Field{element}}
}

// MapOf returns the type of a map. The names of key and value are ignored.
func MapOf(key, value Field) Type {
	key.Name, value.Name = "key", "value"
	return Type{Kind: Map, Fields: []Field{key, value}}
}
