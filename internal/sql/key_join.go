package sql

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakefs-mount/internal/column/scalar"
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
