package parquetio

import (
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/variant"
	"lakefs-mount/schema"
)

// noteSparkVariants adds the groups that only Spark's schema in the footer calls variants. Before 4.1, it does not annotate them.
func (f *File) noteSparkVariants() {
	var root any
	text, _ := f.entry(sparkSchemaKey)
	if !strings.Contains(text, `"variant"`) || json.Unmarshal([]byte(text), &root) != nil {
		return
	}
	if f.annotatedVariants == nil {
		f.annotatedVariants = map[leafRange]bool{}
	}
	f.noteVariantsIn(f.layout.Columns, sparkMembers(root, f.layout.Columns, schema.Struct))
}

func (f *File) noteVariantsIn(nodes []batch.Node, types []any) {
	for i := range nodes {
		if n := &nodes[i]; types[i] == "variant" && variant.IsGroup(&n.Field.Type) {
			f.annotatedVariants[leafRange{n.First, n.End}] = true
		} else {
			f.noteVariantsIn(n.Children, sparkMembers(types[i], n.Children, n.Field.Type.Kind))
		}
	}
}

// sparkMembers returns Spark's type for each member of a nested field, or nil. Another writer may have kept the entry and changed the columns.
func sparkMembers(parent any, members []batch.Node, kind schema.Kind) []any {
	object, _ := parent.(map[string]any)
	switch kind {
	case schema.List:
		return []any{object["elementType"]}
	case schema.Map:
		return []any{nil, object["valueType"]}
	}
	byName, types := map[string]any{}, make([]any, len(members))
	fields, _ := object["fields"].([]any)
	for _, field := range fields {
		field, _ := field.(map[string]any)
		name, _ := field["name"].(string)
		byName[name] = field["type"]
	}
	for i := range members {
		types[i] = byName[members[i].Field.Name]
	}
	return types
}
