package sql

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// keyJoin is an edit whose condition equates each column of the table's key with a column of its source.
type keyJoin struct {
	*editor
	rowsOfSource sqltext.Span // what follows FROM
	alias        string       // of the source; empty for the subquery of an IN
	conjuncts    []sqltext.Span
	in           int // the conjunct that is key IN (SELECT ...), or -1

	query     *prepared // of all the source's columns
	columns   schema.Schema
	readBack  []string // see duck.Query.ReadBack
	key       []int    // the source's column for each key column
	isOnlyKey bool     // the condition says nothing else
}

// findKeyJoin returns the edit as a keyJoin, or nil if it is none. The caller must close the join's query.
func (e *editor) findKeyJoin() (j *keyJoin, err error) {
	j = &keyJoin{editor: e, rowsOfSource: e.Source, conjuncts: e.Predicate.AllConjuncts(), in: -1}
	if e.edits.Rows.Index == nil || !j.findSource() {
		return nil, nil
	}
	if j.query, err = e.prepare(e.With, " SELECT * FROM ", j.rowsOfSource); err != nil {
		return nil, err
	}
	j.columns.Fields = j.query.Columns()
	if j.readBack, err = j.query.ReadBack(e.ctx); err != nil || j.columns.Validate() != nil || !j.findKey() {
		j.query.Close()
		return nil, err
	}
	return j, nil
}

// findSource reports whether the edit has a single source, or else a condition key IN (SELECT ...).
func (j *keyJoin) findSource() (found bool) {
	if !j.Source.IsEmpty() {
		j.alias, found = j.SingleSource()
		return found && !strings.EqualFold(j.alias, j.Alias.Text)
	}
	key := j.edits.Rows.Projection.Key()
	for i, conjunct := range j.conjuncts {
		column, subquery, isIn := conjunct.InSubquery()
		if ref, _ := column.ColumnRef(); isIn && len(key) == 1 && findRef(ref, j.Alias.Text, j.table, schema.Schema{}) == key[0] {
			j.in, j.rowsOfSource = i, subquery
			return true
		}
	}
	return false
}

// findRef returns the column of one side of a join that a reference means, or -1.
func findRef(ref sqltext.ColumnRef, alias string, side, other schema.Schema) int {
	column := side.Find(ref.Column)
	if column < 0 || !isSameName(ref.Column, side.Fields[column].Name) ||
		ref.Table == "" && other.Find(ref.Column) >= 0 || ref.Table != "" && !isSameName(ref.Table, alias) {
		return -1
	}
	return column
}

// isSameName compares names as DuckDB does, which ignores the case of ASCII letters only.
func isSameName(a, b string) bool {
	fold := func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}
	return strings.Map(fold, a) == strings.Map(fold, b)
}

// equalColumns returns pairs of a column of the table and a column of the source that the condition equates. A
// conjunct that says anything else gives a pair with a -1.
func (j *keyJoin) equalColumns() (pairs [][2]int) {
	switch {
	case j.in >= 0 && len(j.columns.Fields) == 1:
		return [][2]int{{j.edits.Rows.Projection.Key()[0], 0}}
	case j.in >= 0:
		return nil
	case j.IsUsing:
		for _, name := range j.UsingColumns() {
			ref := sqltext.ColumnRef{Column: name.Text}
			pairs = append(pairs, [2]int{findRef(ref, "", j.table, schema.Schema{}), findRef(ref, "", j.columns, schema.Schema{})})
		}
		return pairs
	}
	for _, conjunct := range j.conjuncts {
		pair := [2]int{-1, -1}
		if a, b, isEquality := conjunct.EqualColumns(); isEquality {
			if findRef(a, j.Alias.Text, j.table, j.columns) < 0 {
				a, b = b, a
			}
			pair = [2]int{findRef(a, j.Alias.Text, j.table, j.columns), findRef(b, j.alias, j.columns, j.table)}
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// findKey reports whether the condition gives each key column a column of the source that the index can look up.
func (j *keyJoin) findKey() bool {
	pairs, key := j.equalColumns(), j.edits.Rows.Projection.Key()
	for _, column := range key {
		at := slices.IndexFunc(pairs, func(pair [2]int) bool {
			return pair[0] == column && pair[1] >= 0 && j.readBack[pair[1]] != "" && comparesAsKey(&j.table.Fields[column], &j.columns.Fields[pair[1]].Type)
		})
		if at < 0 {
			return false
		}
		j.key = append(j.key, pairs[at][1])
	}
	j.isOnlyKey = len(pairs) == len(key)
	return true
}

// comparesAsKey reports whether DuckDB finds a value equal to a key column's exactly if the key index encodes them alike.
func comparesAsKey(key *schema.Field, value *schema.Type) bool {
	switch t := &key.Type; {
	case key.Untyped, t.Kind == schema.Duration:
		return false
	case scalar.IsWhole(t):
		return scalar.IsWhole(value)
	default:
		return t.Kind == value.Kind && t.Scale == value.Scale && t.Unit == value.Unit && (t.Zone == "") == (value.Zone == "")
	}
}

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
		var err error
		if j.rows.table.Found, err = j.edits.Rows.Find(j.ctx, copied.keys); err != nil {
			j.rows.table.Found = nil // the index is damaged, so the slice meets all rows
		}
		for _, p := range ready {
			if err := p.run(); err != nil {
				return err
			}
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
