package sql

import (
	"context"
	"slices"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/schema"
)

func (r *run) editTable(ctx context.Context, table *read.Table, s *sqltext.Edit) (write.Result, error) {
	evaluate := func(ctx context.Context, edits *edit.Edits) error {
		return r.within(ctx, inAnyOrder, func(sc *scope) error {
			e := &editor{scope: sc, Edit: s, edits: edits, table: edits.Rows.Projection.Layout.Schema}
			return e.evaluate()
		})
	}
	predicate := s.Predicate.String()
	if s.IsUsing {
		predicate = "USING " + predicate
	}
	return write.Edit{Operation: s.Operation, Predicate: predicate, Evaluate: evaluate}.Run(ctx, table.Table, r.options)
}

// editor evaluates an UPDATE, a DELETE or a MERGE.
type editor struct {
	*scope
	*sqltext.Edit
	edits *edit.Edits
	table schema.Schema

	rows          rowsWithIDs
	source        any // the SQL for a MERGE's source
	sourceColumns schema.Schema
}

func (e *editor) evaluate() (err error) {
	if e.rows, err = e.withRowIDs(e.edits.Rows, e.Alias.Text, e.Expressions()...); err != nil {
		return err
	}
	if e.Operation == sqltext.OperationMerge {
		return e.merge()
	}
	p := pass{from: []any{e.rows.from}, where: e.Predicate, pruneBy: e.Predicate, clauses: e.Clauses, rowID: e.rows.rowID, refusesRepeats: e.Operation == sqltext.OperationUpdate}
	if !e.Source.IsEmpty() {
		p.from = append(p.from, ", ", e.Source)
	}
	return e.runPass(p)
}

// merge runs one pass for each kind of row that has a clause: a join for the matched rows, and an anti-join for
// each unmatched side. A pass sees only the columns of the sides that its rows have.
func (e *editor) merge() error {
	byMatch := map[sqltext.Match][]sqltext.Clause{}
	for _, c := range e.Clauses {
		byMatch[c.Match] = append(byMatch[c.Match], c)
	}
	if err := e.openSource(len(byMatch) > 1); err != nil {
		return err
	}
	on, needs := []any{" ON (", e.Predicate, ")"}, e.Predicate
	if e.IsUsing {
		on, needs = []any{" USING ", e.Predicate}, sqltext.Span{}
	}
	passes := []pass{
		sqltext.Matched:            {from: []any{e.rows.from, " JOIN ", e.source, on}, pruneBy: needs, rowID: e.rows.rowID, refusesRepeats: true, keepsAllMatches: true},
		sqltext.NotMatchedByTarget: {from: []any{e.source, " ANTI JOIN ", e.rows.from, on}, pruneBy: needs, rowID: "0::BIGINT"},
		sqltext.NotMatchedBySource: {from: []any{e.rows.from, " ANTI JOIN ", e.source, on}, rowID: e.rows.rowID, refusesRepeats: true},
	}
	for match := range passes {
		passes[match].clauses = byMatch[sqltext.Match(match)]
	}
	passes = slices.DeleteFunc(passes, func(p pass) bool { return p.clauses == nil })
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
