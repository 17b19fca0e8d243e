package delta

import (
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/schema"
)

// SchemaString returns a schema as Delta's JSON. Its scalar types must all be decimals or Primitives.
func SchemaString(s schema.Schema) (string, error) {
	text, err := json.Marshal(typeJSON(&schema.Type{Kind: schema.Struct, Fields: s.Fields}), json.Deterministic(true))
	return string(text), err
}

func typeJSON(t *schema.Type) any {
	switch t.Kind {
	case schema.List:
		return object{"type": "array", "elementType": typeJSON(&t.Fields[0].Type), "containsNull": !t.Fields[0].Required}
	case schema.Map:
		key, value := &t.Fields[0], &t.Fields[1]
		return object{"type": "map", "keyType": typeJSON(&key.Type), "valueType": typeJSON(&value.Type), "valueContainsNull": !value.Required}
	case schema.Struct:
		members := make([]object, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = object{"name": f.Name, "type": typeJSON(&f.Type), "nullable": !f.Required, "metadata": object{}}
		}
		return object{"type": "struct", "fields": members}
	}
	return TypeName(t)
}

// TypeName returns Delta's name for a decimal or one of the Primitives.
func TypeName(t *schema.Type) string {
	for name, primitive := range Primitives {
		if primitive.Kind == t.Kind && primitive.Zone == t.Zone {
			return name
		}
	}
	return t.String()
}

// HasColumns reports whether the table's schema equals a result of SchemaString, ignoring column comments and spacing.
func (m *Metadata) HasColumns(schemaString string) bool {
	a, errA := parseSchema(m.SchemaString, "")
	b, errB := parseSchema(schemaString, "")
	return errA == nil && errB == nil && reflect.DeepEqual(a.Schema, b.Schema)
}

// HasInvariants reports whether a column has a condition that writers must check.
func (m *Metadata) HasInvariants() bool {
	return strings.Contains(m.SchemaString, `"delta.invariants"`)
}
