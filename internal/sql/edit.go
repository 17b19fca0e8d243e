package sql

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/schema"
)

// method is how an edit finds the table's rows for the rows of its source. Each gives the result of the next at less cost.
type method int

const (
	asUpsert method = iota // by the write itself; see upsertClause
	byIndex                // see keyJoin.run
	byScan
)

// editTable runs an edit by the first method that suits it. Where that cannot give the error or the result that a scan
// would, the edit starts again with the next.
func (r *run) editTable(ctx context.Context, table *read.Table, s *sqltext.Edit) (write.Result, error) {
	predicate := s.Predicate.String()
	if s.IsUsing {
		predicate = "USING " + predicate
	}
	for first := asUpsert; ; {
		e := new(editor)
		evaluate := func(ctx context.Context, edits *edit.Edits) error {
			return r.within(ctx, inAnyOrder, func(sc *scope) error {
				e = &editor{scope: sc, Edit: s, edits: edits, table: edits.Rows.Projection.Layout.Schema, method: first}
				return e.evaluate()
			})
		}
		result, err := write.Edit{Operation: s.Operation, Predicate: predicate, Evaluate: evaluate}.Run(ctx, table.Table, r.options)
		if err == nil || ctx.Err() != nil || !e.mayTryAgain || errors.Is(err, lake.ErrOutcomeUnknown) || errors.Is(err, lake.ErrUnavailable) {
			return result, err
		}
		first, r.hasFailed = e.method+1, false
	}
}

// editor evaluates an UPDATE, a DELETE or a MERGE.
type editor struct {
	*scope
	*sqltext.Edit
	edits *edit.Edits
	table schema.Schema

	method method
	// mayTryAgain means that an error at this point leaves the edit to the next method.
	mayTryAgain bool
	// updatesWhole lets an update of all columns replace its row without reading it.
	updatesWhole bool

	rows          rowsWithIDs
	source        any // the SQL for a MERGE's source
	sourceColumns schema.Schema
}

func (e *editor) evaluate() (err error) {
	var join *keyJoin
	if e.method < byScan {
		if join, err = e.findKeyJoin(); err != nil {
			e.method, e.mayTryAgain = byIndex, true // as for a lateral source, which cannot be read alone
			return err
		}
	}
	if join != nil {
		defer join.query.Close()
		if insert, isUpsert := join.upsertClause(); isUpsert && e.method == asUpsert {
			e.mayTryAgain = true // only a join tells which clause a faulty row meets
			return join.upsert(insert)
		}
	}
	if e.rows, err = e.withRowIDs(e.edits.Rows, e.Alias.Text, e.Expressions()...); err != nil {
		return err
	} else if join == nil {
		return e.scan()
	}
	e.method = byIndex
	return join.run()
}

// scan evaluates the edit on all rows of the table, except those that its condition prunes.
func (e *editor) scan() error {
	switch {
	case e.Operation == sqltext.OperationMerge:
		return e.merge()
	case e.gainsByFilteringFirst():
		return e.filterFirst()
	case e.Source.IsEmpty():
		return e.runPass(e.wherePass(nil, conditionOf(e.Predicate)))
	}
	return e.runPass(e.wherePass(e.Source, conditionOf(e.Predicate)))
}

// wherePass returns the pass of an UPDATE or a DELETE, whose source may be nil.
func (e *editor) wherePass(source, where any) pass {
	p := pass{from: []any{e.rows.from}, where: where, pruneBy: e.Predicate, clauses: e.Clauses, rowID: e.rows.rowID, refusesRepeats: e.Operation == sqltext.OperationUpdate}
	if source != nil {
		p.from = append(p.from, ", ", source)
	}
	return p
}

// mergePasses returns a pass for each kind of row, by sqltext.Match: a join for the matched rows, and an anti-join for
// each unmatched side. A pass sees only the columns of the sides that its rows have.
func (e *editor) mergePasses() []pass {
	on, needs := []any{" ON (", e.Predicate, ")"}, e.Predicate
	if e.IsUsing {
		on, needs = []any{" USING ", e.Predicate}, sqltext.Span{}
	}
	passes := []pass{
		sqltext.Matched:            {from: []any{e.rows.from, " JOIN ", e.source, on}, pruneBy: needs, rowID: e.rows.rowID, refusesRepeats: true, keepsAllMatches: true},
		sqltext.NotMatchedByTarget: {from: []any{e.source, " ANTI JOIN ", e.rows.from, on}, pruneBy: needs, rowID: noRowID},
		sqltext.NotMatchedBySource: {from: []any{e.rows.from, " ANTI JOIN ", e.source, on}, rowID: e.rows.rowID, refusesRepeats: true},
	}
	for _, c := range e.Clauses {
		passes[c.Match].clauses = append(passes[c.Match].clauses, c)
	}
	return passes
}

// merge runs the passes that have a clause.
func (e *editor) merge() error {
	isReadAgain := slices.ContainsFunc(e.Clauses, func(c sqltext.Clause) bool { return c.Match != e.Clauses[0].Match })
	if err := e.openSource(isReadAgain); err != nil {
		return err
	}
	passes := slices.DeleteFunc(e.mergePasses(), pass.isIdle)
	if len(passes) > 1 && slices.ContainsFunc(passes, e.needsMicroseconds) {
		e.engine.CutNanoseconds()
		if err := e.openSource(true); err != nil {
			return err
		}
	}
	for _, p := range passes {
		if err := e.runPass(p); err != nil {
			return err
		}
	}
	return nil
}

// needsMicroseconds reports whether a pass cannot work with the zoned nanosecond timestamps in the copy of the source.
func (e *editor) needsMicroseconds(p pass) bool {
	if !slices.ContainsFunc(e.sourceColumns.Fields, func(f schema.Field) bool { return f.Type.Unit == schema.Nano && f.Type.Zone != "" }) {
		return false
	}
	query, _, err := e.preparePass(p)
	if err == nil {
		query.Close()
	}
	return err != nil // any other error shows again when the pass runs
}

// openSource prepares the source of a MERGE. A source that several passes read is copied first, so that random()
// or a file that changes cannot make them disagree.
func (e *editor) openSource(isReadAgain bool) (err error) {
	const copyName = `"#source"`
	all, alias := []any{"SELECT * FROM ", e.Source}, " AS "+sqltext.Quote(e.SourceAlias)
	if e.source = []any{"(", all, ")", alias}; isReadAgain {
		if err := e.execute(discard, "CREATE OR REPLACE TEMP TABLE "+copyName+" AS ", e.With, " ", all); err != nil {
			return err
		}
		copied, err := e.withUntyped(copyName, e.With, " ", all)
		if err != nil {
			return err
		}
		e.source = copied + alias
	}
	if isReadAgain || slices.ContainsFunc(e.Clauses, func(c sqltext.Clause) bool { return c.TakesAll }) {
		e.sourceColumns.Fields, err = e.columns(e.With, " SELECT * FROM ", e.source)
	}
	return err
}

// rowsWithIDs is the table of an UPDATE, a DELETE or a MERGE, with an extra column of row ids.
type rowsWithIDs struct {
	table *duck.Table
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
	registered, call := sc.register(rows, true)
	table, name, rowID := rows.Projection.Layout.Schema, sqltext.Quote(alias), sqltext.Quote(registered.RowIDColumn)
	if table.Find(alias) < 0 && slices.ContainsFunc(expressions, func(e sqltext.Span) bool { return e.NamesRow(alias) }) {
		// A column takes precedence over a table of the same name.
		call = "(SELECT *, struct_pack(*COLUMNS(* EXCLUDE (" + rowID + "))) AS " + name + " FROM " + call + ")"
	}
	return rowsWithIDs{registered, call + " AS " + name, name + "." + rowID}, nil
}

// pruneBy adds a pruning query for each conjunct of a condition, since each may be about the table alone. With
// them, a statement that is too long for its own plan to be described still prunes.
func (p *prepared) pruneBy(t rowsWithIDs, condition sqltext.Span) error {
	const most = 20
	parts := condition.Conjuncts()
	for _, part := range parts[:min(len(parts), most)] {
		text, err := sqltext.Build(p.scope.resolve, "SELECT ", t.rowID, " FROM ", t.from, " WHERE (", part, ")")
		if err != nil {
			return err
		}
		p.AddPruningQuery(text.String())
	}
	return nil
}
