package sql

import (
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
)

// placedRows is the table of an UPDATE, a DELETE or a MERGE, whose rows have a column for their place.
type placedRows struct {
	from  string // SQL for the table with its alias
	place string // SQL for that column
}

// placeRows keeps the column of places out of sight of some expressions, which would otherwise find it in a whole row.
func (sc *scope) placeRows(rows view.Relation, alias string, expressions ...sqltext.Span) (placedRows, error) {
	for _, e := range expressions {
		if err := e.RefuseUnnamedColumns(); err != nil {
			return placedRows{}, err
		}
	}
	call, place := sc.offer(rows, true)
	table, name := rows.Shape.Layout.Schema, sqltext.Quote(alias)
	if table.Find(alias) < 0 && slices.ContainsFunc(expressions, func(e sqltext.Span) bool { return e.NamesRow(alias) }) {
		// A column comes before a table of the same name.
		call = "(SELECT *, struct_pack(*COLUMNS(* EXCLUDE (" + place + "))) AS " + name + " FROM " + call + ")"
	}
	return placedRows{call + " AS " + name, name + "." + place}, nil
}

// narrowings returns a query for each part of a condition that may be about the table alone.
func (t placedRows) narrowings(condition sqltext.Span) (queries [][]any) {
	const most = 20
	parts := condition.Conjuncts()
	for _, part := range parts[:min(len(parts), most)] {
		queries = append(queries, []any{"SELECT ", t.place, " FROM ", t.from, " WHERE (", part, ")"})
	}
	return queries
}
