package avroio

import (
	"fmt"
	"strings"

	"github.com/twmb/avro"

	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/schema"
)

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func scalarType(name string, node *avro.SchemaNode) (schema.Type, error) {
	if node.LogicalType == "decimal" && (node.Type == "bytes" || node.Type == "fixed" && node.Size > 0) {
		if node.Precision < 1 || node.Precision > schema.MaxPrecision || node.Scale < 0 || node.Scale > node.Precision {
			return schema.Type{}, tablelog.FeatureError(fmt.Sprintf("the Avro type decimal(%d, %d) (in %q)", node.Precision, node.Scale, name))
		}
		return schema.Type{Kind: schema.Decimal, Precision: node.Precision, Scale: node.Scale}, nil
	}
	if t, is := temporalType(node); is {
		return t, nil
	}
	kinds := map[string]schema.Kind{
		"boolean": schema.Bool, "int": schema.Int32, "long": schema.Int64, "float": schema.Float32, "double": schema.Float64,
		"string": schema.String, "enum": schema.String, "bytes": schema.Binary,
	}
	// Avro's specification has readers ignore an unknown logical type.
	if kind, is := kinds[node.Type]; is {
		return schema.Type{Kind: kind}, nil
	} else if node.Type == "fixed" && node.Size > 0 {
		return schema.Type{Kind: schema.Binary, Length: node.Size}, nil
	}
	return schema.Type{}, tablelog.FeatureError(fmt.Sprintf("the Avro type %s (in %q)", node.Type, name))
}

func temporalType(node *avro.SchemaNode) (t schema.Type, is bool) {
	logical, isLocal := strings.CutPrefix(node.LogicalType, "local-")
	family, unit, _ := strings.Cut(logical, "-")
	t.Unit = map[string]schema.Unit{"millis": schema.Milli, "micros": schema.Micro, "nanos": schema.Nano}[unit]
	switch node.Type + " " + node.LogicalType {
	case "int date":
		t.Kind = schema.Date
	case "int time-millis", "long time-micros":
		t.Kind = schema.Time
	default:
		if t.Kind = schema.Timestamp; !isLocal {
			t.Zone = "UTC"
		}
		return t, node.Type == "long" && family == "timestamp" && t.Unit != 0
	}
	return t, true
}
