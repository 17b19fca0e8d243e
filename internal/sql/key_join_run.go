package sql

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// run evaluates the edit with its usual queries, but a slice of the source at a time, and shows them only the rows of
// the table that have the slice's keys. So DuckDB still decides what matches, and its joins stay small.
func (j *keyJoin) run() error {
	copied := &sourceCopy{layout: layoutOf(j.columns.Fields), used: j.usedColumns(), key: j.key, file: spill.File{Dir: j.spill.Name()}}
	defer copied.file.Close()
	if slices.ContainsFunc(copied.used, func(column int) bool { return j.readBack[column] == "" }) {
		return j.scan()
	}
	matched := view.RowSet{}
	passes, rest := j.passesOver(copied, matched)
	defer func() { j.rows.table.Found = nil }()
	// Nothing is staged before the copy is complete, and a scan may succeed, as with a value that only DuckDB can hold.
	j.mayTryAgain = true
	ready := make([]*readyPass, len(passes))
	for i, p := range passes {
		var err error
		if ready[i], err = j.ready(p); err != nil {
			return err
		}
		defer ready[i].query.Close()
	}
	if err := j.copySource(copied); err != nil {
		return err
	}
	j.mayTryAgain = false
	for _, copied.slice = range copied.slices {
		if err := j.runSlice(copied, ready); err != nil {
			return err
		}
	}
	if rest.clauses == nil {
		return nil
	}
	var err error
	if j.rows.table.Found, err = j.edits.Rows.Except(j.ctx, matched); err != nil {
		return err
	}
	return j.runPass(rest)
}

// runSlice runs the passes on the current slice of the source.
func (j *keyJoin) runSlice(copied *sourceCopy, passes []*readyPass) error {
	found, err := copied.lookUp(j.ctx, j.edits.Rows)
	if err != nil {
		found = nil // the index is damaged, so the slice meets all rows
	}
	for _, p := range passes {
		j.rows.table.Found = found
		if copied.skipsFound = found != nil && j.isOnlyKey && p.clauses[0].Match == sqltext.NotMatchedByTarget; copied.skipsFound {
			j.rows.table.Found = &view.Found{Rows: view.RowSet{}}
		}
		if err := p.run(); err != nil {
			return err
		}
	}
	return nil
}

// passesOver returns the passes that read the copy of the source. rest is for the table's rows that no source row has
// matched, and if it has clauses, the other passes fill matched.
func (j *keyJoin) passesOver(copied *sourceCopy, matched view.RowSet) (passes []pass, rest pass) {
	// The estimates make DuckDB build its hash tables from the table's rows, which have fewer columns.
	feed := &duck.Table{Layout: copied.layout, Feed: copied.feed, Estimate: leastSliceRows, RowIDColumn: rowIDColumn(j.columns)}
	j.registered, j.rows.table.Estimate, j.updatesWhole = append(j.registered, feed), leastSliceRows/4, true
	columns := make([]string, len(j.columns.Fields))
	for i, f := range j.columns.Fields {
		columns[i] = cmp.Or(j.readBack[i], sqltext.Quote(f.Name)) + " AS " + sqltext.Quote(f.Name)
	}
	source := "(SELECT " + strings.Join(columns, ", ") + " FROM " + j.engine.Register(feed) + ")"
	switch j.source, j.sourceColumns = source+" AS "+sqltext.Quote(j.alias), j.columns; {
	case j.in >= 0:
		return []pass{j.wherePass(nil, j.withSubquery(source))}, rest
	case j.Operation != sqltext.OperationMerge:
		return []pass{j.wherePass(j.source, conditionOf(j.Predicate))}, rest
	}
	passes = j.mergePasses()
	rest, passes = passes[sqltext.NotMatchedBySource], passes[:sqltext.NotMatchedBySource]
	if first := &passes[sqltext.Matched]; rest.clauses != nil {
		if rest.from, first.notes = []any{j.rows.from}, matched; first.clauses == nil {
			first.clauses, first.refusesRepeats = []sqltext.Clause{{Action: sqltext.Skips}}, false
		}
	}
	return slices.DeleteFunc(passes, pass.isIdle), rest
}

// withSubquery returns the condition with another subquery after its IN.
func (j *keyJoin) withSubquery(subquery string) (condition []any) {
	column, _, _ := j.conjuncts[j.in].InSubquery()
	condition = []any{column, " IN ", subquery}
	for i, conjunct := range j.conjuncts {
		if i != j.in {
			condition = append(condition, " AND (", conjunct, ")")
		}
	}
	return condition
}

// usedColumns returns the source's columns that the statement may read.
func (j *keyJoin) usedColumns() (used []int) {
	named, takesAll := map[string]bool{}, slices.ContainsFunc(j.Clauses, func(c sqltext.Clause) bool { return c.TakesAll })
	for _, expression := range j.ownExpressions() {
		takesAll = takesAll || !expression.IsRowByRow() || expression.NamesRow(j.alias)
		for _, name := range expression.Names(sqltext.Name{}) {
			named[schema.Fold(name)] = true
		}
	}
	for column, f := range j.columns.Fields {
		if takesAll || named[schema.Fold(f.Name)] {
			used = append(used, column)
		}
	}
	return used
}

// ownExpressions returns the edit's expressions without its source, which is evaluated apart.
func (j *keyJoin) ownExpressions() []sqltext.Span {
	asMerge := *j.Edit
	asMerge.Operation = sqltext.OperationMerge
	return asMerge.Expressions()
}

// leastSliceRows is the size of a slice of the source, unless the table is very large. Tests lower it.
var leastSliceRows int64 = 1 << 18

// copySource runs the source once, so that random() or a file that changes cannot make the lookup and the passes disagree.
func (j *keyJoin) copySource(copied *sourceCopy) (err error) {
	// Each slice of a shuffled source reads much of the index, and of the table's columns that the statement reads.
	const mostSlices = 20
	sliceRows := max(leastSliceRows, j.edits.Rows.Count()/mostSlices)
	if slices.ContainsFunc(j.ownExpressions(), func(s sqltext.Span) bool { return !s.IsRowByRow() }) {
		sliceRows = math.MaxInt64
	}
	query := j.query
	if len(copied.used) < len(j.columns.Fields) {
		var columns []any
		for _, column := range copied.used {
			columns = append(columns, sqltext.Quote(j.columns.Fields[column].Name))
		}
		if query, err = j.prepare(j.With, " SELECT ", sqltext.Join(columns), " FROM (SELECT * FROM ", j.rowsOfSource, ")"); err != nil {
			return err
		}
		defer query.Close()
	}
	return copied.fill(query, sliceRows)
}
