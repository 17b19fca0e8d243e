package sqltext

import "slices"

// Edit is UPDATE, DELETE or MERGE.
type Edit struct {
	Operation    string // as the commit record has it
	With         Span
	Table, Alias Name
	// Source is the FROM of an UPDATE, or the USING of a DELETE or a MERGE.
	Source      Span
	SourceAlias string // of a MERGE
	// Predicate is the WHERE or the ON. If IsUsing, it is a list of columns in parentheses.
	Predicate Span
	IsUsing   bool
	Clauses   []Clause
}

// Expressions returns all the expressions that can see a row of the table.
func (e *Edit) Expressions() []Span {
	spans := []Span{e.Predicate}
	if e.Operation != OperationMerge {
		spans = append(spans, e.Source) // the source may be a lateral subquery
	}
	for _, c := range e.Clauses {
		spans = append(spans, c.Condition)
		for _, set := range c.Sets {
			spans = append(spans, set.Value)
		}
	}
	return spans
}

// The values of Edit.Operation.
const (
	OperationUpdate = "update"
	OperationDelete = "delete"
	OperationMerge  = "merge"
)

// Match is the kind of row to which a clause applies.
type Match int

// The kinds of row. The rows of an UPDATE or a DELETE count as Matched.
const (
	Matched Match = iota
	NotMatchedByTarget
	NotMatchedBySource
)

// Action is what a clause does to a row.
type Action int

// The actions.
const (
	Skips Action = iota
	Updates
	Deletes
	Inserts
	SoftDeletes
)

// Clause is a WHEN of a MERGE, or all that an UPDATE or a DELETE does.
type Clause struct {
	At        Span
	Match     Match
	Condition Span
	Action    Action
	Sets      []Set
	// TakesAll means that each column gets the source's column of the same name.
	TakesAll bool
}

// Set gives a value to a column or a field. With no Path it goes by position, and an empty Value is null.
type Set struct {
	Path  []Name
	Value Span
}

// Update returns the statement UPDATE table SET sets WHERE where.
func Update(table Name, sets []Set, where Span) *Edit {
	return &Edit{Operation: OperationUpdate, Table: table, Alias: table, Predicate: where, Clauses: []Clause{{Action: Updates, Sets: sets}}}
}

// Delete returns the statement DELETE FROM table WHERE where.
func Delete(table Name, where Span) *Edit {
	return &Edit{Operation: OperationDelete, Table: table, Alias: table, Predicate: where, Clauses: []Clause{{Action: Deletes}}}
}

// ParseSets parses the assignments that follow SET. It also returns all the fragment's tokens.
func ParseSets(fragment *Fragment) ([]Set, Span, error) {
	return parse(fragment, func(p *parser) []Set {
		sets := p.sets("FROM", "WHERE")
		p.refuse("give the condition to --where, and read other tables in a subquery", "FROM", "WHERE")
		return sets
	})
}

func (p *parser) update(with Span) *Edit {
	s := Update(p.table(), nil, Span{})
	s.With, s.Alias = with, p.alias(s.Table, "SET")
	p.expect("SET")
	s.Clauses[0].Sets = p.sets("FROM", "WHERE", "RETURNING")
	p.sourceAndPredicate(s, "FROM")
	return s
}

func (p *parser) delete(with Span) *Edit {
	p.expect("FROM")
	s := Delete(p.table(), Span{})
	s.With, s.Alias = with, p.alias(s.Table, "USING", "WHERE", "RETURNING", "LIMIT", "ORDER")
	p.sourceAndPredicate(s, "USING")
	return s
}

func (p *parser) sourceAndPredicate(s *Edit, keyword string) {
	if p.take(keyword) {
		s.Source = p.until("a table", "WHERE", "RETURNING", "LIMIT", "ORDER BY", "GROUP BY", "QUALIFY", "UNION", "EXCEPT", "INTERSECT")
	}
	if p.take("WHERE") {
		s.Predicate = p.until("a condition", "RETURNING", "LIMIT", "ORDER BY")
	}
	p.refuse("this cannot be limited or ordered; choose the rows in a subquery of the WHERE", "LIMIT", "ORDER BY")
}

func (p *parser) sets(stops ...string) (sets []Set) {
	p.list(func() {
		if !p.sees("(") {
			set := Set{Path: p.path()}
			if !p.take("=") {
				p.fail("expected =, as in price = price * 2")
			}
			set.Value = p.value(append(stops, ",")...)
			sets = append(sets, set)
			return
		}
		columns := p.columnNames()
		if p.expect("="); p.isSubquery(p.next) {
			p.fail("a subquery can give only one column its value; set each apart, or use UPDATE ... FROM")
		}
		sets = append(sets, p.pair(columns, p.row())...)
	})
	return sets
}

// pair gives columns the values of a row. With no columns, they go by position.
func (p *parser) pair(columns []Name, row Row) (sets []Set) {
	if columns != nil && len(columns) != len(row.Cells) {
		p.failWith(row.At.Errorf("expected a value for each of the %d columns, but there are %d", len(columns), len(row.Cells)))
		return nil
	}
	for i, value := range row.Cells {
		if sets = append(sets, Set{Value: value}); columns != nil {
			sets[i].Path = columns[i : i+1]
		}
	}
	return sets
}

func (p *parser) merge(with Span) *Edit {
	p.expect("INTO")
	s := &Edit{Operation: OperationMerge, With: with, Table: p.table()}
	s.Alias = p.alias(s.Table, "USING")
	p.expect("USING")
	p.mergeSource(s)
	if s.IsUsing = p.take("USING"); s.IsUsing {
		start := p.next
		p.columnNames()
		s.Predicate = p.slice(start, p.next)
	} else {
		p.expect("ON")
		s.Predicate = p.until("a condition", "WHEN")
	}
	for len(s.Clauses) == 0 || p.sees("WHEN") {
		c := p.clause()
		if slices.ContainsFunc(s.Clauses, func(earlier Clause) bool { return earlier.Match == c.Match && earlier.Condition.IsEmpty() }) {
			p.failWith(c.At.Errorf("no row can reach this clause, as an earlier one of its kind has no condition; give that one an AND, or put it last"))
		}
		s.Clauses = append(s.Clauses, c)
	}
	return s
}

// mergeSource reads a table, a file, a function or a query, and its alias.
func (p *parser) mergeSource(s *Edit) {
	start, name := p.next, Name{Text: "unnamed_subquery"}
	if ref, end, _ := p.tableRef(start); end > 0 {
		name.Text, p.next = ref.Name(), end
	} else {
		if !p.sees("(") {
			name = p.takeName("a table")
		}
		if p.sees("(") {
			p.next = p.skip(p.next)
		}
	}
	if s.SourceAlias = p.alias(name, "ON", "USING").Text; p.sees("(") {
		p.columnNames()
	}
	s.Source = p.slice(start, p.next)
}

func (p *parser) clause() (c Clause) {
	start := p.next
	switch {
	case p.take("WHEN MATCHED"):
	case p.take("WHEN NOT MATCHED BY SOURCE"):
		c.Match = NotMatchedBySource
	case p.take("WHEN NOT MATCHED BY TARGET", "WHEN NOT MATCHED"):
		c.Match = NotMatchedByTarget
	default:
		p.fail("expected WHEN MATCHED, WHEN NOT MATCHED or WHEN NOT MATCHED BY SOURCE")
	}
	if p.take("AND") {
		c.Condition = p.until("a condition", "THEN", "WHEN")
	}
	p.expect("THEN")
	switch {
	case p.take("DO NOTHING"):
	case c.Match == NotMatchedByTarget:
		p.expect("INSERT")
		c.Action = Inserts
		if c.TakesAll = p.take("*", "BY NAME") || p.atEnd() || p.sees("WHEN"); !c.TakesAll {
			var columns []Name
			if p.sees("(") {
				columns = p.columnNames()
			}
			p.expect("VALUES")
			c.Sets = p.pair(columns, p.row())
		}
	case p.take("DELETE"):
		c.Action = Deletes
	case p.take("UPDATE"):
		c.Action = Updates
		if c.TakesAll = c.Match == Matched && (p.take("SET *", "BY NAME") || p.atEnd() || p.sees("WHEN")); !c.TakesAll {
			p.expect("SET")
			c.Sets = p.sets("WHEN", "WHERE", "RETURNING")
		}
	default:
		p.fail("expected UPDATE, DELETE or DO NOTHING")
	}
	c.At = p.slice(start, p.next)
	return c
}
