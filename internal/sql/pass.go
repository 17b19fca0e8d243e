package sql

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/schema"
)

// pass is one query of an edit. For each row it returns the row id, the index of the clause that applies, and then
// the values of all clauses.
type pass struct {
	from    []any
	where   any          // SQL, or nil
	pruneBy sqltext.Span // a condition that every relevant row of the table meets
	clauses []sqltext.Clause
	rowID   string
	// refusesRepeats refuses a row of the table that the pass returns twice. keepsAllMatches does so even if no clause applies to the row.
	refusesRepeats, keepsAllMatches bool
	notes                           view.RowSet // if set, gets the rows that the pass returns
}

// noRowID stands for the row id in a pass that has no rows of the table.
const noRowID = "0::BIGINT"

func (p pass) isIdle() bool { return p.clauses == nil }

// The columns of a pass before the values.
const (
	rowIDAt = iota
	clauseAt
	valuesAt
)

// step is a clause with the plan for applying it to rows.
type step struct {
	sqltext.Clause
	values  []any // SQL, for each target
	targets []assignedColumn
	isWhole bool // the step is an update that deletes its rows, and inserts their new values

	assignment *assignment
	update     *edit.Assignment // nil if the step gives whole rows
	firstLeaf  int              // the index of the step's first leaf column in the result of the pass
	rows       []int32
}

func (e *editor) preparePass(p pass) (query *prepared, steps []*step, err error) {
	steps = make([]*step, len(p.clauses))
	for i, c := range p.clauses {
		if steps[i], err = e.stepOf(c); err != nil {
			return nil, nil, err
		}
		if e.updatesWhole && c.Action == sqltext.Updates {
			e.makeWhole(steps[i])
		}
	}
	query, err = e.prepare(e.With, " ", p.sql(steps))
	return query, steps, err
}

// readyPass is a prepared pass, which may run several times. The caller must close its query.
type readyPass struct {
	pass
	editor *editor
	query  *prepared
	steps  []*step
	layout *batch.Layout
}

func (e *editor) ready(p pass) (r *readyPass, err error) {
	r = &readyPass{pass: p, editor: e}
	if r.query, r.steps, err = e.preparePass(p); err != nil {
		return nil, err
	}
	if err = r.query.pruneBy(e.rows, p.pruneBy); err == nil {
		r.layout, err = e.assignAll(r.steps, r.query.Columns())
	}
	if err != nil {
		r.query.Close()
		return nil, err
	}
	return r, nil
}

func (e *editor) runPass(p pass) error {
	r, err := e.ready(p)
	if err != nil {
		return err
	}
	defer r.query.Close()
	return r.run()
}

func (p *readyPass) run() error {
	e, steps := p.editor, p.steps
	var rowIDs []view.RowID
	var picker batch.Picker
	return p.query.each(p.layout, func(b *batch.Batch) error {
		rowIDs = appendRowIDs(rowIDs[:0], &b.Columns[rowIDAt])
		for i := 0; p.notes != nil && i < len(rowIDs); i++ {
			p.notes.Add(rowIDs[i])
		}
		for i := 0; p.refusesRepeats && i < len(rowIDs); i++ {
			if err := e.edits.Match(e.ctx, rowIDs[i]); err != nil {
				return e.Source.Blame(err)
			}
		}
		for row := range b.Rows {
			if number := batch.Int(b.Columns[clauseAt].Value(row)); number >= 0 {
				steps[number].rows = append(steps[number].rows, int32(row))
			}
		}
		for _, s := range steps {
			if err := e.apply(s, b, rowIDs, &picker); err != nil {
				return s.At.Blame(err)
			}
			s.rows = s.rows[:0]
		}
		return nil
	})
}

func appendRowIDs(rowIDs []view.RowID, column *batch.Column) []view.RowID {
	for i := range column.Values() {
		rowIDs = append(rowIDs, view.RowID(batch.Int(column.Value(i))))
	}
	return rowIDs
}

func (p *pass) sql(steps []*step) []any {
	where := p.where
	if only := steps[0]; len(steps) == 1 && (only.Condition.IsEmpty() || !p.keepsAllMatches) {
		if where == nil {
			where = conditionOf(only.Condition)
		}
		// The WHERE is always written, so that the user's FROM cannot end in a clause such as LIMIT that takes only some rows.
		return []any{"SELECT ", sqltext.Join(append([]any{p.rowID, "0"}, only.values...)), " FROM ", p.from, " WHERE ", where}
	}
	// One CASE picks the clause and its values, so that no condition is evaluated twice, and no value for another clause's row.
	var choice []any
	for i, s := range steps {
		choice = append(choice, " WHEN ", conditionOf(s.Condition), " THEN ", packed(steps, i))
	}
	return []any{`SELECT "#row", "#choice".* FROM (SELECT `, p.rowID, ` AS "#row", CASE`, choice, " ELSE ", packed(steps, -1), ` END AS "#choice" FROM `, p.from, ")"}
}

// conditionOf returns the SQL for a condition. An empty condition is true.
func conditionOf(condition sqltext.Span) any {
	if condition.IsEmpty() {
		return "true"
	}
	return valueOf(condition)
}

// packed returns the SQL for a struct with the index and the values of the chosen step, and nulls for the values of the other steps.
func packed(steps []*step, chosen int) []any {
	fields := []any{fmt.Sprint("clause: ", chosen)}
	for i, s := range steps {
		for _, value := range s.values {
			if i != chosen {
				value = "NULL"
			}
			fields = append(fields, []any{fmt.Sprintf("v%d: ", len(fields)), value})
		}
	}
	return []any{"{", sqltext.Join(fields), "}"}
}

// assignAll plans each step's assignment from the columns of the pass, and returns the layout in which to read those columns.
func (e *editor) assignAll(steps []*step, columns []schema.Field) (_ *batch.Layout, err error) {
	count := valuesAt
	for _, s := range steps {
		count += len(s.targets)
	}
	if len(columns) != count {
		return nil, fmt.Errorf("a value stands for several columns; give each column a value of its own")
	}
	given, leaves := slices.Clone(columns[:valuesAt]), valuesAt
	for _, s := range steps {
		if len(s.targets) == 0 {
			continue
		}
		into := e.edits.Rows.Projection.Layout
		if s.Action != sqltext.Inserts && !s.isWhole {
			var set []int
			for _, t := range s.targets {
				set = append(set, t.column)
			}
			slices.Sort(set)
			s.update = e.edits.Assign(set)
			into = s.update.Layout
		}
		if s.assignment, err = e.assign(columns[len(given):], s.targets, e.table, into); err != nil {
			return nil, s.At.Blame(err)
		}
		given = append(given, s.assignment.given.Schema.Fields...)
		s.firstLeaf, leaves = leaves, leaves+len(s.assignment.given.Leaves)
	}
	return layoutOf(given), nil
}

// apply applies a step to its rows of a batch.
func (e *editor) apply(s *step, b *batch.Batch, rowIDs []view.RowID, picker *batch.Picker) error {
	if len(s.rows) < b.Rows {
		all := rowIDs
		rowIDs = make([]view.RowID, len(s.rows))
		for i, row := range s.rows {
			rowIDs[i] = all[row]
		}
	}
	if s.Action == sqltext.Deletes || s.isWhole {
		e.edits.Delete(rowIDs)
	}
	if s.assignment == nil || len(s.rows) == 0 {
		return nil
	}
	given := &batch.Batch{Rows: b.Rows, Columns: b.Columns[s.firstLeaf:][:len(s.assignment.given.Leaves)]}
	if len(s.rows) < b.Rows {
		picker.Index(given)
		given = s.assignment.given.NewBatch()
		picker.Pick(given, s.rows)
	}
	values, err := s.assignment.apply(given)
	switch {
	case err != nil:
		return err
	case s.update == nil:
		return e.edits.Insert(values)
	}
	return e.edits.Update(rowIDs, s.update, values)
}
