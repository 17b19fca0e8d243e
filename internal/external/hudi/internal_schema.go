package hudi

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/schema"
)

// internalSchema is a schema of a table with schema-on-read. Its fields have Hudi's ids, which survive renames and changes of type. Data
// files have only names.
type internalSchema struct {
	version int64 // the instant that made it, or 0 for the schema from before schema-on-read
	fields  []schema.Field
}

// internalType is a type in JSON: a name or an object. A whole schema is a record type.
type internalType struct {
	Version int64  `json:"version_id"`
	Kind    string `json:"type"`
	Fields  []struct {
		ID       int32
		Name     string
		Optional bool
		Type     *internalType
	}
	Element, Key, Value *internalType
	ElementOptional     bool  `json:"element_optional"`
	ValueOptional       bool  `json:"value_optional"`
	ElementID           int32 `json:"element_id"`
	KeyID               int32 `json:"key_id"`
	ValueID             int32 `json:"value_id"`
}

func (t *internalType) UnmarshalJSON(data []byte) error {
	type object internalType
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Kind)
	}
	return json.Unmarshal(data, (*object)(t))
}

func parseInternalSchema(text string) (*internalSchema, error) {
	var root internalType
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return nil, fmt.Errorf("its internal schema is corrupt: %w", err)
	}
	return root.schema()
}

func (t *internalType) schema() (*internalSchema, error) {
	root, err := t.field(0, "", false, 0)
	if err != nil {
		return nil, err
	} else if root.Type.Kind != schema.Struct || len(root.Type.Fields) == 0 {
		return nil, fmt.Errorf("its internal schema %d has no columns", t.Version)
	}
	return &internalSchema{t.Version, root.Type.Fields}, nil
}

func (t *internalType) field(id int32, name string, isOptional bool, depth int) (f schema.Field, err error) {
	if t == nil || depth > schema.MaxDepth {
		return f, fmt.Errorf("its internal schema has no type, or one that is too deep, for %q", name)
	}
	f = schema.Field{ID: id, Name: name, Required: !isOptional}
	member := func(t *internalType, id int32, name string, isOptional bool) (m schema.Field) {
		if err == nil {
			m, err = t.field(id, name, isOptional, depth+1)
		}
		return m
	}
	switch t.Kind {
	case "record":
		f.Type.Kind = schema.Struct
		for _, m := range t.Fields {
			f.Type.Fields = append(f.Type.Fields, member(m.Type, m.ID, m.Name, m.Optional))
		}
	case "array":
		f.Type = schema.ListOf(member(t.Element, t.ElementID, name, t.ElementOptional))
	case "map":
		f.Type = schema.MapOf(member(t.Key, t.KeyID, name, false), member(t.Value, t.ValueID, name, t.ValueOptional))
	default:
		f.Type, err = internalScalar(t.Kind, name)
		f.Masked = isOptional && f.Type.Kind.IsInteger() && depth == 1
	}
	return f, err
}

var (
	internalScalars = map[string]schema.Type{
		"boolean": {Kind: schema.Bool}, "int": {Kind: schema.Int32}, "long": {Kind: schema.Int64},
		"float": {Kind: schema.Float32}, "double": {Kind: schema.Float64}, "date": {Kind: schema.Date},
		"string": {Kind: schema.String}, "binary": {Kind: schema.Binary}, "uuid": {Kind: schema.Binary, Length: 16},
		"time": {Kind: schema.Time, Unit: schema.Micro}, "time-millis": {Kind: schema.Time, Unit: schema.Milli},
		"timestamp":              {Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"},
		"timestamp-millis":       {Kind: schema.Timestamp, Unit: schema.Milli, Zone: "UTC"},
		"local-timestamp-micros": {Kind: schema.Timestamp, Unit: schema.Micro},
		"local-timestamp-millis": {Kind: schema.Timestamp, Unit: schema.Milli},
	}
	sizedScalar = base.LazyRegexp(`^(?:fixed\[(\d{1,9})\]|decimal(?:_bytes|_fixed)?\((\d\d?), *(\d\d?)\)(?:\[\d+\])?)$`)
)

func internalScalar(kind, name string) (schema.Type, error) {
	if t, is := internalScalars[strings.ToLower(kind)]; is {
		return t, nil
	} else if parts := sizedScalar().FindStringSubmatch(strings.ToLower(kind)); parts != nil {
		t.Length, _ = strconv.Atoi(parts[1])
		t.Precision, _ = strconv.Atoi(parts[2])
		t.Scale, _ = strconv.Atoi(parts[3])
		if t.Kind = schema.Binary; t.Length > 0 {
			return t, nil
		} else if t.Kind = schema.Decimal; t.Precision > 0 && t.Precision <= schema.MaxPrecision && t.Scale <= t.Precision {
			return t, nil
		}
	}
	return schema.Type{}, tablelog.FeatureError(fmt.Sprintf("the type %s (in %q)", kind, name))
}
