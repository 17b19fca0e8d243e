package sql

import (
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
)

// leastRowsToFilterFirst is the size of a table from which a second query costs less than a column of unwanted values. Tests lower it.
var leastRowsToFilterFirst int64 = 200_000

// gainsByFilteringFirst reports whether an UPDATE computes its values from a column that its condition does not read.
// A WITH must be evaluated only once, so it keeps the statement in one query.
func (e *editor) gainsByFilteringFirst() bool {
	if e.Predicate.IsEmpty() || !e.Source.IsEmpty() || !e.With.IsEmpty() || e.edits.Rows.Count() < leastRowsToFilterFirst {
		return false
	}
	columns, inCondition := e.table.Index(), map[int]bool{-1: true}
	for _, name := range e.Predicate.Names(sqltext.Name{}) {
		inCondition[columns.Find(name)] = true
	}
	return slices.ContainsFunc(e.Clauses[0].Sets, func(set sqltext.Set) bool {
		return slices.ContainsFunc(set.Value.Names(sqltext.Name{}), func(name string) bool { return !inCondition[columns.Find(name)] })
	})
}

// filterFirst runs an UPDATE as two queries. The first finds the rows, and the second computes their values. In one query,
// DuckDB would be handed every row's values before it applied the condition.
func (e *editor) filterFirst() error {
	values := e.wherePass(nil, "true")
	values.pruneBy = sqltext.Span{}
	p, err := e.ready(values)
	if err != nil {
		return err
	}
	defer p.query.Close()
	found := &view.Found{Rows: view.RowSet{}}
	err = e.selectRowIDs(e.rows, e.With, e.Predicate, false, func(ids []view.RowID) error {
		for _, id := range ids {
			found.Rows.Add(id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	e.rows.table.Found = found
	return p.run()
}
