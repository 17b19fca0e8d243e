package sql

import (
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
)

// rowsWithIDs is the table of an UPDATE, a DELETE or a MERGE, whose rows have a column for their place.
type rowsWithIDs struct {
	from  string // SQL for the table with its alias
	rowID string // SQL for that column
}

// withRowIDs keeps the column of places out of sight of some expressions, which would otherwise find it in a whole row.
func (sc *scope) withRowIDs(rows view.Relation, alias string, expressions ...sqltext.Span) (rowsWithIDs, error) {
	for _, e := range expressions {
		if err := e.RefuseUnnamedColumns(); err != nil {
			return rowsWithIDs{}, err
		}
	}
	call, rowID := sc.register(rows, true)
	table, name := rows.Projection.Layout.Schema, sqltext.Quote(alias)
	if table.Find(alias) < 0 && slices.ContainsFunc(expressions, func(e sqltext.Span) bool { return e.NamesRow(alias) }) {
		// A column comes before a table of the same name.
		call = "(SELECT *, struct_pack(*COLUMNS(* EXCLUDE (" + rowID + "))) AS " + name + " FROM " + call + ")"
	}
	return rowsWithIDs{call + " AS " + name, name + "." + rowID}, nil
}

// pruningQueries returns a query for each part of a condition that may be about the table alone.
func (t rowsWithIDs) pruningQueries(condition sqltext.Span) (queries [][]any) {
	const most = 20
	parts := condition.Conjuncts()
	for _, part := range parts[:min(len(parts), most)] {
		queries = append(queries, []any{"SELECT ", t.rowID, " FROM ", t.from, " WHERE (", part, ")"})
	}
	return queries
}
