// Package avroio decodes Avro records straight into column batches. The Avro library parses schemas,
// but its decoder would make a Go value of every cell.
//
// No input is trusted. A schema's depth and width are limited before anything is built from it, which also refuses a recursive schema, and
// a record can take no more than parquetio.MaxRowBytes. Damage is an error, never a panic.
package avroio

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/schema"
)

// Schema is the schema of a record. It is safe for concurrent use.
type Schema struct {
	// Layout has passed Validate. Its field ids are 0.
	Layout  *batch.Layout
	columns []encoding
}

// encoding is what the decoder needs to know about a field beyond its type.
type encoding struct {
	kind        string   // Avro's name for the type
	size        int      // of a fixed
	symbols     []string // of an enum, or the fields of a variant
	branches    int      // the number of branches of the union around the field, if any
	valueBranch int64
	children    []encoding
	byDefault   any // the default, as in avro.SchemaField
}

// Compile parses a schema for the library's own decoder. It accepts names in any alphabet, as Java does.
func Compile(text string) (*avro.Schema, error) {
	compiled, err := avro.Parse(text, avro.WithLaxNames(nil))
	if err != nil {
		return nil, fmt.Errorf("its Avro schema is not valid: %w", err)
	}
	return compiled, nil
}

// Parse reads the schema of a record.
func Parse(text string) (*Schema, error) {
	compiled, err := Compile(text)
	if err != nil {
		return nil, err
	}
	var t translator
	root, how, err := t.field("", compiled.Root(), "", 0)
	if err != nil {
		return nil, err
	} else if how.kind != "record" || how.branches > 0 {
		return nil, errors.New("its Avro schema is not that of a record")
	}
	columns := schema.Schema{Fields: root.Type.Fields}
	if err := columns.Validate(); err != nil {
		return nil, tablelog.FeatureError(fmt.Sprintf("an Avro schema in which %v", err))
	}
	return &Schema{batch.NewLayout(columns), how.children}, nil
}

type translator struct {
	names  Names
	fields int // counts each use of a named type again, since a short schema can expand to very many fields
}

func (t *translator) field(name string, node *avro.SchemaNode, namespace string, depth int) (f schema.Field, how encoding, err error) {
	if t.fields++; depth > schema.MaxDepth || t.fields > 4*schema.MaxColumns {
		return f, how, tablelog.FeatureError(fmt.Sprintf("an Avro schema that is recursive, too deep or too wide (at %q)", name))
	}
	f = schema.Field{Name: name, Required: true}
	if node.Type == "union" {
		isNull := func(n avro.SchemaNode) bool { return n.Type == "null" }
		how.branches, f.Required = len(node.Branches), !slices.ContainsFunc(node.Branches, isNull)
		if how.branches != 2 && !f.Required || how.branches != 1 && f.Required {
			return f, how, tablelog.FeatureError(fmt.Sprintf("an Avro union other than of one type and null (in %q)", name))
		}
		if isNull(node.Branches[0]) {
			how.valueBranch = 1
		}
		node = &node.Branches[how.valueBranch]
	}
	node = t.names.Resolve(node, namespace)
	how.kind, how.size, how.symbols = node.Type, node.Size, node.Symbols
	var members []avro.SchemaField
	switch {
	case node.LogicalType == "variant":
		f.Type.Kind = schema.JSON
		how.kind, how.symbols = "variant", variantFields(node)
		return f, how, nil
	case node.Type == "record":
		members, namespace = node.Fields, node.Namespace
	case node.Type == "array":
		members = []avro.SchemaField{{Name: name, Type: *node.Items}}
	case node.Type == "map":
		members = []avro.SchemaField{{Name: name, Type: avro.SchemaNode{Type: "string"}}, {Name: name, Type: *node.Values}}
	default:
		f.Type, err = scalarType(name, node)
		f.Masked = !f.Required && f.Type.Kind.IsInteger() && depth == 1
		return f, how, err
	}
	fields := make([]schema.Field, len(members))
	how.children = make([]encoding, len(members))
	for i := range members {
		if fields[i], how.children[i], err = t.field(members[i].Name, &members[i].Type, namespace, depth+1); err != nil {
			return f, how, err
		}
		how.children[i].byDefault = members[i].Default
	}
	switch node.Type {
	case "array":
		f.Type = schema.ListOf(fields[0])
	case "map":
		f.Type = schema.MapOf(fields[0], fields[1])
	default:
		f.Type = schema.Type{Kind: schema.Struct, Fields: fields}
	}
	return f, how, nil
}

// Names holds the named types that a walk of a schema has met so far. Its zero value is empty.
type Names struct{ named map[string]*avro.SchemaNode }

// Resolve records the definition of a named type, or looks up a reference to one.
func (n *Names) Resolve(node *avro.SchemaNode, namespace string) *avro.SchemaNode {
	switch node.Type {
	case "record", "enum", "fixed":
		if n.named == nil {
			n.named = map[string]*avro.SchemaNode{}
		}
		n.named[fullName(node.Name, node.Namespace)] = node
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map":
	default:
		for _, name := range []string{fullName(node.Type, namespace), node.Type} {
			if found := n.named[name]; found != nil {
				return found
			}
		}
	}
	return node
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// scalarTypes is keyed by Avro's type, and then its logical type if it has one.
var scalarTypes = map[string]schema.Type{
	"boolean": {Kind: schema.Bool}, "int": {Kind: schema.Int32}, "long": {Kind: schema.Int64},
	"float": {Kind: schema.Float32}, "double": {Kind: schema.Float64}, "int date": {Kind: schema.Date},
	"string": {Kind: schema.String}, "enum": {Kind: schema.String}, "bytes": {Kind: schema.Binary},
	"int time-millis":             {Kind: schema.Time, Unit: schema.Milli},
	"long time-micros":            {Kind: schema.Time, Unit: schema.Micro},
	"long timestamp-millis":       {Kind: schema.Timestamp, Unit: schema.Milli, Zone: "UTC"},
	"long timestamp-micros":       {Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"},
	"long timestamp-nanos":        {Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"},
	"long local-timestamp-millis": {Kind: schema.Timestamp, Unit: schema.Milli},
	"long local-timestamp-micros": {Kind: schema.Timestamp, Unit: schema.Micro},
	"long local-timestamp-nanos":  {Kind: schema.Timestamp, Unit: schema.Nano},
}

func scalarType(name string, node *avro.SchemaNode) (schema.Type, error) {
	if node.LogicalType == "decimal" && (node.Type == "bytes" || node.Type == "fixed" && node.Size > 0) {
		if node.Precision < 1 || node.Precision > schema.MaxPrecision || node.Scale < 0 || node.Scale > node.Precision {
			return schema.Type{}, tablelog.FeatureError(fmt.Sprintf("the Avro type decimal(%d, %d) (in %q)", node.Precision, node.Scale, name))
		}
		return schema.Type{Kind: schema.Decimal, Precision: node.Precision, Scale: node.Scale}, nil
	}
	if t, is := scalarTypes[node.Type+" "+node.LogicalType]; is {
		return t, nil
	} else if t, is := scalarTypes[node.Type]; is { // Avro's specification has readers ignore an unknown logical type
		return t, nil
	} else if node.Type == "fixed" && node.Size > 0 {
		return schema.Type{Kind: schema.Binary, Length: node.Size}, nil
	}
	return schema.Type{}, tablelog.FeatureError(fmt.Sprintf("the Avro type %s (in %q)", node.Type, name))
}
