package sql

import (
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// upsertClause returns the INSERT of a MERGE that gives each source row the same values whether it matches or not.
// Such a MERGE needs no join, since the write finds the rows that its keys replace.
func (j *keyJoin) upsertClause() (insert sqltext.Clause, isUpsert bool) {
	if len(j.Clauses) != 2 || !j.isOnlyKey {
		return insert, false
	}
	update, insert := j.Clauses[0], j.Clauses[1]
	if update.Action == sqltext.Inserts {
		update, insert = insert, update
	}
	if update.Match != sqltext.Matched || update.Action != sqltext.Updates || insert.Action != sqltext.Inserts ||
		!update.Condition.IsEmpty() || !insert.Condition.IsEmpty() {
		return insert, false
	}
	updated, inserted := j.copiedColumns(update, j.table), j.copiedColumns(insert, schema.Schema{})
	if updated == nil || inserted == nil {
		return insert, false
	}
	for i, column := range j.edits.Rows.Projection.Key() {
		if updated[column] < 0 {
			updated[column] = j.key[i]
		}
		if inserted[column] != j.key[i] {
			return insert, false
		}
	}
	return insert, slices.Equal(updated, inserted) && !slices.Contains(inserted, -1)
}

// copiedColumns returns the source's column that a clause gives to each column of the table, or -1 for a column that it
// leaves out. It returns nil if the clause does anything else. visible is the table's columns that the values can see.
func (j *keyJoin) copiedColumns(c sqltext.Clause, visible schema.Schema) []int {
	from := slices.Repeat([]int{-1}, len(j.table.Fields))
	if c.TakesAll {
		index := j.columns.Index()
		for column, f := range j.table.Fields {
			if from[column] = index.Find(f.Name); from[column] < 0 {
				return nil
			}
		}
	}
	for column, set := range c.Sets {
		if path := j.pathInTable(set.Path); len(path) == 1 {
			column = j.table.Find(path[0].Text)
		} else if path != nil {
			return nil
		}
		ref, isColumn := set.Value.ColumnRef()
		if !isColumn || column < 0 || column >= len(from) || from[column] >= 0 {
			return nil
		}
		if from[column] = findRef(ref, j.alias, j.columns, visible); from[column] < 0 {
			return nil
		}
	}
	return from
}

// upsert stages every source row as an insert that may replace a stored row.
func (j *keyJoin) upsert(insert sqltext.Clause) error {
	j.edits.AllowReplacing()
	if isDone, err := j.upsertFile(insert); isDone || err != nil {
		return err
	}
	j.source, j.sourceColumns = []any{"(SELECT * FROM ", j.Source, ") AS ", sqltext.Quote(j.alias)}, j.columns
	return j.runPass(pass{from: []any{j.source}, clauses: []sqltext.Clause{insert}, rowID: noRowID})
}

// upsertFile gives the write a source that is Parquet with just the table's columns and types, so that its row groups
// are copied and not encoded again. It leaves any other source to a query.
func (j *keyJoin) upsertFile(insert sqltext.Clause) (isDone bool, err error) {
	call := j.SourceFile()
	if call == nil || j.files[call.At.String()] != nil || len(j.columns.Fields) != len(j.table.Fields) || convert.HasUntyped(j.table.Fields...) {
		return false, nil
	}
	for column, from := range j.copiedColumns(insert, schema.Schema{}) {
		if f, given := &j.table.Fields[column], &j.columns.Fields[from]; f.Name != given.Name || duck.QueryType(f.Type).String() != given.Type.String() {
			return false, nil
		}
	}
	f, err := j.findFile(call)
	if err != nil || slices.ContainsFunc(f.specs, func(in input.Input) bool { return strings.Contains(in.Path, "=") }) { // a folder may give a column
		return false, err
	}
	reader, err := f.open(j.ctx)
	if err != nil {
		return false, err
	}
	return true, j.edits.InsertFiles(reader)
}
