package spec

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Kind is the family of a type, by Iceberg's name. A type that this package does not know has its whole text as its Kind.
type Kind string

// The kinds of format version 2, and then those of version 3.
const (
	Boolean     Kind = "boolean"
	Int         Kind = "int"
	Long        Kind = "long"
	Float       Kind = "float"
	Double      Kind = "double"
	Decimal     Kind = "decimal"
	Date        Kind = "date"
	Time        Kind = "time"
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	String      Kind = "string"
	UUID        Kind = "uuid"
	Fixed       Kind = "fixed"
	Binary      Kind = "binary"
	Struct      Kind = "struct"
	List        Kind = "list"
	Map         Kind = "map"

	TimestampNS   Kind = "timestamp_ns"
	TimestampTZNS Kind = "timestamptz_ns"
	Variant       Kind = "variant"
	Unknown       Kind = "unknown" // always null
)

// Type is the type of a field. Only the members that apply to its Kind are set.
type Type struct {
	Kind             Kind
	Precision, Scale int     // of a decimal
	Length           int     // of a fixed
	Fields           []Field // a struct's fields; a list's "element"; a map's "key" and "value"
}

// Field is a column, or a member of a nested type.
type Field struct {
	ID       int32  `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     Type   `json:"type"`
	Doc      string `json:"doc,omitempty"`
	// The defaults are JSON single values, of format version 3.
	InitialDefault jsontext.Value `json:"initial-default,omitzero"`
	WriteDefault   jsontext.Value `json:"write-default,omitzero"`
}

// Schema is a table's columns.
type Schema struct {
	ID                 int32   `json:"schema-id"`
	IdentifierFieldIDs []int32 `json:"identifier-field-ids,omitempty"`
	Fields             []Field `json:"fields"`
}

// MarshalJSON writes the schema as a struct type.
func (s Schema) MarshalJSON() ([]byte, error) {
	type plain Schema
	return json.Marshal(struct {
		Type Kind `json:"type"`
		plain
	}{Struct, plain(s)})
}

// All yields the fields at every depth, each before its members.
func (s *Schema) All() iter.Seq[*Field] {
	return func(yield func(*Field) bool) { walk(s.Fields, yield) }
}

func walk(fields []Field, yield func(*Field) bool) bool {
	for i := range fields {
		if !yield(&fields[i]) || !walk(fields[i].Type.Fields, yield) {
			return false
		}
	}
	return true
}

// Field returns the field with an id, at any depth, or nil.
func (s *Schema) Field(id int32) *Field {
	for f := range s.All() {
		if f.ID == id {
			return f
		}
	}
	return nil
}

// String returns the name of a scalar type as Iceberg's JSON has it, and the Kind of a nested one.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case Fixed:
		return fmt.Sprintf("fixed[%d]", t.Length)
	}
	return string(t.Kind)
}

// nestedType is the JSON of a struct, a list or a map.
type nestedType struct {
	Kind            Kind    `json:"type"`
	Fields          []Field `json:"fields,omitzero"`
	ElementID       *int32  `json:"element-id,omitzero"`
	Element         *Type   `json:"element,omitzero"`
	ElementRequired *bool   `json:"element-required,omitzero"`
	KeyID           *int32  `json:"key-id,omitzero"`
	Key             *Type   `json:"key,omitzero"`
	ValueID         *int32  `json:"value-id,omitzero"`
	Value           *Type   `json:"value,omitzero"`
	ValueRequired   *bool   `json:"value-required,omitzero"`
}

// MarshalJSON writes a scalar type as a string, and a nested one as an object.
func (t Type) MarshalJSON() ([]byte, error) {
	n, f := nestedType{Kind: t.Kind}, t.Fields
	switch t.Kind {
	case Struct:
		n.Fields = append([]Field{}, f...)
	case List:
		n.ElementID, n.Element, n.ElementRequired = &f[0].ID, &f[0].Type, &f[0].Required
	case Map:
		n.KeyID, n.Key, n.ValueID, n.Value, n.ValueRequired = &f[0].ID, &f[0].Type, &f[1].ID, &f[1].Type, &f[1].Required
	default:
		return json.Marshal(t.String())
	}
	return json.Marshal(n)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (t *Type) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		var name string
		if err := json.Unmarshal(data, &name); err != nil {
			return err
		}
		return t.parse(strings.ToLower(name))
	}
	// Each level parses the levels below it again, so the depth is checked first. A struct takes three levels of JSON.
	for in := jsontext.NewDecoder(bytes.NewBuffer(data)); ; {
		if _, err := in.ReadToken(); err != nil {
			break
		} else if in.StackDepth() > 3*(schema.MaxDepth+1) {
			return fmt.Errorf("a type is nested more than %d deep, which is the limit", schema.MaxDepth)
		}
	}
	var n nestedType
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	*t = Type{Kind: n.Kind}
	switch {
	case n.Kind == Struct:
		t.Fields = n.Fields
	case n.Kind == List && n.ElementID != nil && n.Element != nil && n.ElementRequired != nil:
		t.Fields = []Field{{ID: *n.ElementID, Name: "element", Type: *n.Element, Required: *n.ElementRequired}}
	case n.Kind == Map && n.KeyID != nil && n.Key != nil && n.ValueID != nil && n.Value != nil && n.ValueRequired != nil:
		t.Fields = []Field{
			{ID: *n.KeyID, Name: "key", Type: *n.Key, Required: true},
			{ID: *n.ValueID, Name: "value", Type: *n.Value, Required: *n.ValueRequired},
		}
	default:
		return fmt.Errorf("the type %.80q is no complete struct, list or map", data)
	}
	return nil
}

func (t *Type) parse(name string) (err error) {
	*t = Type{Kind: Kind(name)}
	switch dense := strings.ReplaceAll(name, " ", ""); {
	case strings.HasPrefix(dense, string(Decimal)):
		t.Kind = Decimal
		_, err = fmt.Sscanf(dense, "decimal(%d,%d)", &t.Precision, &t.Scale)
	case strings.HasPrefix(dense, string(Fixed)):
		t.Kind = Fixed
		_, err = fmt.Sscanf(dense, "fixed[%d]", &t.Length)
	}
	if err != nil || t.Kind == Struct || t.Kind == List || t.Kind == Map {
		return fmt.Errorf("the type %.80q is not valid", name)
	}
	return nil
}

// Own returns the schema in this project's types, with the same field ids. It has passed Validate, and its ids are unique. A variant is
// json, and an unknown is an Untyped string. A type that has no counterpart is a tablelog.FeatureError.
func (s *Schema) Own() (own schema.Schema, err error) {
	ids := map[int32]bool{}
	for f := range s.All() {
		if ids[f.ID] {
			return own, fmt.Errorf("its schema has the field id %d twice", f.ID)
		}
		ids[f.ID] = true
	}
	if own.Fields, err = ownFields(s.Fields); err != nil {
		return own, err
	}
	return own, own.Validate()
}

func ownFields(fields []Field) ([]schema.Field, error) {
	own := make([]schema.Field, len(fields))
	for i, f := range fields {
		t, err := f.Type.Own()
		if feature := tablelog.FeatureError(""); errors.As(err, &feature) && f.Type.Fields == nil {
			return nil, tablelog.FeatureError(fmt.Sprintf("%s (in %q)", feature, f.Name))
		} else if err != nil {
			return nil, err
		}
		own[i] = schema.Field{ID: f.ID, Name: f.Name, Type: t, Required: f.Required, Untyped: f.Type.Kind == Unknown}
	}
	return own, nil
}

// Own returns the type as Schema.Own does.
func (t Type) Own() (schema.Type, error) {
	if own, is := t.ownScalar(); is {
		return own, nil
	} else if t.Kind != Struct && t.Kind != List && t.Kind != Map {
		return own, tablelog.FeatureError(fmt.Sprintf("the type %.80q", t))
	}
	fields, err := ownFields(t.Fields)
	return schema.Type{Kind: schema.Kind(t.Kind), Fields: fields}, err
}

func (t Type) ownScalar() (own schema.Type, is bool) {
	switch t.Kind {
	case Boolean:
		own.Kind = schema.Bool
	case Int:
		own.Kind = schema.Int32
	case Long:
		own.Kind = schema.Int64
	case Float:
		own.Kind = schema.Float32
	case Double:
		own.Kind = schema.Float64
	case Date, String, UUID, Binary:
		own.Kind = schema.Kind(t.Kind)
	case Variant:
		own.Kind = schema.JSON
	case Unknown:
		own.Kind = schema.String
	case Time, Timestamp:
		own = schema.Type{Kind: schema.Kind(t.Kind), Unit: schema.Micro}
	case TimestampTZ:
		own = schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}
	case TimestampNS:
		own = schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}
	case TimestampTZNS:
		own = schema.Type{Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"}
	case Fixed:
		return schema.Type{Kind: schema.Binary, Length: t.Length}, t.Length > 0 && t.Length <= parquetio.MaxRowBytes
	case Decimal:
		own = schema.Type{Kind: schema.Decimal, Precision: t.Precision, Scale: t.Scale}
		return own, t.Precision >= 1 && t.Precision <= schema.MaxPrecision && t.Scale >= 0 && t.Scale <= t.Precision
	}
	return own, own.Kind != ""
}
