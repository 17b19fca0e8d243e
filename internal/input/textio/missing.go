package textio

import (
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
)

// givenFields records which fields of the row, and of each struct, have appeared in the input. A struct is keyed by its
// first field, and has no entry until it has had an object, since a null or an empty list omits nothing.
// The map is nil when the destination needs no field.
type givenFields map[*batch.Node][]bool

// add marks the fields that one object has. first is the first field of its struct.
func (g givenFields) add(first *batch.Node, given []bool) {
	known := g[first]
	if known == nil {
		g[first] = slices.Clone(given)
	}
	for i := range known {
		known[i] = known[i] || given[i]
	}
}

// checkNeeded fails if a needed field is in none of a file's rows and has no default either.
func (r *readState) checkNeeded(given givenFields) error {
	columns, isGiven := r.Layout.Columns, make([]bool, len(r.Layout.Columns))
	for column, cell := range r.columns.cellOf {
		isGiven[column] = cell >= 0
	}
	for column := range r.Defaults {
		isGiven[column] = true
	}
	given.add(&columns[0], isGiven)
	if name := given.firstMissing(columns, r.Needed); name != "" {
		return &ColumnsError{Err: convert.OmittedColumn(name)}
	}
	return nil
}

// firstMissing returns the dotted path of the first needed field that never appeared, at any depth, or "".
func (g givenFields) firstMissing(fields []batch.Node, needed convert.Needed) string {
	for i := range fields {
		if given := g[&fields[0]]; given != nil && !given[i] && needed(&fields[i].Field) {
			return fields[i].Field.Name
		}
		if member := g.firstMissing(fields[i].Children, needed); member != "" {
			return fields[i].Field.Name + "." + member
		}
	}
	return ""
}
