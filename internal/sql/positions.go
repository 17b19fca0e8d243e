package sql

import (
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
)

// positionedRows is the table of an UPDATE, a DELETE or a MERGE, whose rows have a column for their place.
type positionedRows struct {
	from     string // SQL for the table with its alias
	position string // SQL for that column
}

// withPositions keeps the column of places out of sight of some expressions, which would otherwise find it in a whole row.
func (sc *scope) withPositions(rows view.Relation, alias string, expressions ...sqltext.Span) (positionedRows, error) {
	for _, e := range expressions {
		if err := e.RefuseUnnamedColumns(); err != nil {
			return positionedRows{}, err
		}
	}
	call, place := sc.register(rows, true)
	table, name := rows.Projection.Layout.Schema, sqltext.Quote(alias)
	if table.Find(alias) < 0 && slices.ContainsFunc(expressions, func(e sqltext.Span) bool { return e.NamesRow(alias) }) {
		// A column comes before a table of the same name.
		call = "(SELECT *, struct_pack(*COLUMNS(* EXCLUDE (" + place + "))) AS " + name + " FROM " + call + ")"
	}
	return positionedRows{call + " AS " + name, name + "." + place}, nil
}

// pruningQueries returns a query for each part of a condition that may be about the table alone.
func (t positionedRows) pruningQueries(condition sqltext.Span) (queries [][]any) {
	const most = 20
	parts := condition.Conjuncts()
	for _, part := range parts[:min(len(parts), most)] {
		queries = append(queries, []any{"SELECT ", t.position, " FROM ", t.from, " WHERE (", part, ")"})
	}
	return queries
}
