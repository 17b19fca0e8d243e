package sql

import (
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
)

// rowsWithIDs is the table of an UPDATE, a DELETE or a MERGE, with an extra column of row ids.
type rowsWithIDs struct {
	from  string // SQL for the table with its alias
	rowID string // SQL for the column of row ids
}

// withRowIDs registers a table with its row ids. It hides that column from the given expressions, which would
// otherwise see it in a whole row.
func (sc *scope) withRowIDs(rows view.Relation, alias string, expressions ...sqltext.Span) (rowsWithIDs, error) {
	for _, e := range expressions {
		if err := e.RefuseUnnamedColumns(); err != nil {
			return rowsWithIDs{}, err
		}
	}
	call, rowID := sc.register(rows, true)
	table, name := rows.Projection.Layout.Schema, sqltext.Quote(alias)
	if table.Find(alias) < 0 && slices.ContainsFunc(expressions, func(e sqltext.Span) bool { return e.NamesRow(alias) }) {
		// A column takes precedence over a table of the same name.
		call = "(SELECT *, struct_pack(*COLUMNS(* EXCLUDE (" + rowID + "))) AS " + name + " FROM " + call + ")"
	}
	return rowsWithIDs{call + " AS " + name, name + "." + rowID}, nil
}

// pruningQueries returns a query for each conjunct of a condition, since each may be about the table alone. With
// them, a statement that is too long for its own plan to be described still prunes.
func (t rowsWithIDs) pruningQueries(condition sqltext.Span) (queries [][]any) {
	const most = 20
	parts := condition.Conjuncts()
	for _, part := range parts[:min(len(parts), most)] {
		queries = append(queries, []any{"SELECT ", t.rowID, " FROM ", t.from, " WHERE (", part, ")"})
	}
	return queries
}
