package convert

import (
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// ExtractField makes a scalar column of the table from a field inside the input's structs, if the input has that field.
func (plan Plan) ExtractField(input, table *batch.Layout, column int, path []string) error {
	p := planner{input: input, table: table, plan: plan, options: Options{Declared: map[int]bool{column: true}}}
	at, members := route{}, input.Columns
	for depth, name := range path {
		var from *batch.Node
		for i := range members {
			if strings.EqualFold(members[i].Field.Name, name) {
				from = &members[i]
			}
		}
		switch {
		case from == nil:
			return nil
		case depth == len(path)-1:
			return p.field(from, &table.Columns[column], at)
		case from.Field.Type.Kind != schema.Struct:
			return nil
		case !from.Field.Required:
			at = at.with(level{})
		}
		members = from.Children
	}
	return nil
}
