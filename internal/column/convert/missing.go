package convert

import (
	"errors"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Needed reports whether an input must have a field of the table, although the field could be null. If it is nil, none is needed.
type Needed func(*schema.Field) bool

// OmittedColumn is the reason to refuse an input that lacks a Needed field. It holds the field's dotted path.
type OmittedColumn string

func (name OmittedColumn) Error() string {
	return fmt.Sprintf("the input lacks the column %q, so the overwrite would set it to null; add it, or if that is meant, say so with --allow-missing", string(name))
}

// FirstOmitted returns the dotted path of the first field of a table that a statement's values lack, or "". They must fit it otherwise.
func FirstOmitted(values, table *batch.Layout) string {
	options := Options{Assigned: true, Needed: func(*schema.Field) bool { return true }}
	p := planner{input: values, table: table, options: options, plan: make(Plan, len(table.Leaves))}
	omitted, _ := errors.AsType[OmittedColumn](p.members(values.Columns, table.Columns, route{anchor: -1}))
	return string(omitted)
}
