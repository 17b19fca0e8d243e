package sqltext

// Statement is a pointer to one of Query, Explain, Setting, Insert, Edit, Create, Alter, Rename, Drop, Undrop,
// Optimize, Vacuum, Restore, ShowTables, Describe, History, Begin, Commit and Rollback.
type Statement any

// Query is a statement that DuckDB runs as it is.
type Query struct{ Text Span }

// Explain is EXPLAIN of a query, keyword included.
type Explain struct{ Text Span }

// Setting is a SET, which holds for the statements that follow.
type Setting struct {
	Text     Span
	Variable string // the name, if it sets or resets a variable
}

// ShowTables is SHOW TABLES.
type ShowTables struct{}

// Describe is DESCRIBE of a table. If AsOf is set, it describes an older version.
type Describe struct {
	Table Name
	AsOf  *TableRef
}

// History is DESCRIBE HISTORY.
type History struct {
	Table Name
	Limit Span
}

var queryStarts = []string{"SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "SUMMARIZE", "("}

// parse applies a rule to a whole fragment. It also returns all the fragment's tokens.
func parse[T any](fragment *Fragment, rule func(*parser) T) (result T, all Span, err error) {
	if all, err = fragment.tokens(); err != nil {
		return result, all, err
	}
	p := &parser{Span: all}
	result = rule(p)
	p.refuse("RETURNING is not supported; select from changes() afterwards", "RETURNING")
	if !p.atEnd() {
		p.fail("expected the end here; statements are separated by semicolons")
	}
	return result, all, p.err
}

// Parse reads the outline of one statement, and returns all its tokens too.
func Parse(fragment *Fragment) (Statement, Span, error) { return parse(fragment, (*parser).statement) }

// ParseExpression parses a fragment that holds a single expression.
func ParseExpression(fragment *Fragment) (Span, error) {
	expression, _, err := parse(fragment, func(p *parser) Span {
		p.refuse("give the condition alone, without WHERE", "WHERE")
		return p.until("an expression")
	})
	return expression, err
}

func (p *parser) statement() Statement {
	with := p.with()
	switch {
	case p.take("INSERT"):
		return p.insert(with)
	case p.take("UPDATE"):
		return p.update(with)
	case p.take("DELETE"):
		return p.delete(with)
	case p.take("MERGE"):
		return p.merge(with)
	case p.take("TRUNCATE TABLE", "TRUNCATE"):
		return Delete(p.table(), Span{})
	case p.take("CREATE"):
		return p.create()
	case p.take("ALTER TABLE"):
		return p.alter()
	case p.take("DROP TABLE"):
		return &Drop{IfExists: p.take("IF EXISTS"), Table: p.table()}
	case p.take("UNDROP TABLE"):
		return &Undrop{p.table()}
	case p.take("OPTIMIZE"):
		return p.optimize()
	case p.take("VACUUM"):
		return p.vacuum()
	case p.take("RESTORE"):
		return p.restore()
	case p.take("SHOW TABLES", "SHOW ALL TABLES"):
		return &ShowTables{}
	case p.take("DESCRIBE", "DESC", "SHOW COLUMNS FROM", "SHOW COLUMNS IN"):
		return p.describe()
	case p.take("BEGIN TRANSACTION", "BEGIN WORK", "BEGIN", "START TRANSACTION"):
		return p.begin()
	case p.take("COMMIT", "END"):
		return p.end(new(Commit))
	case p.take("ROLLBACK", "ABORT"):
		return p.end(new(Rollback))
	case p.take("SET VARIABLE", "RESET VARIABLE"):
		variable := p.takeName("a variable").Text
		for p.take(".") {
			variable += "." + p.takeName("a variable").Text
		}
		return &Setting{Variable: variable, Text: p.whole()}
	case p.take("SET"):
		if !p.sees("TimeZone", "TIME ZONE", "memory_limit", "threads") {
			p.fail("expected TimeZone, memory_limit, threads or VARIABLE; a table's options are set with ALTER TABLE")
		}
		return &Setting{Text: p.whole()}
	case p.take("EXPLAIN ANALYZE", "EXPLAIN"):
		if p.with(); !p.sees(queryStarts...) {
			p.fail("only a query can be explained; to try a write, use --dry-run")
		}
		return &Explain{p.whole()}
	case p.sees(queryStarts...):
		return &Query{p.whole()}
	}
	p.refuse(noSavepoints, "SAVEPOINT", "RELEASE")
	p.refuse("COPY is not supported; load with INSERT INTO t FROM 'file', and save a result with --format csv", "COPY")
	p.refuse("extensions are not supported; local Parquet, CSV and JSON files need none", "INSTALL", "LOAD")
	p.fail("expected SELECT, INSERT, UPDATE, DELETE, MERGE, TRUNCATE, CREATE TABLE, ALTER TABLE, DROP TABLE, " +
		"UNDROP TABLE, OPTIMIZE, VACUUM, RESTORE, SHOW TABLES, DESCRIBE, SET, BEGIN, COMMIT or ROLLBACK")
	return nil
}

func (p *parser) whole() Span {
	p.next = len(p.tokens)
	return p.Span
}

// with reads the WITH clause before a write. A WITH clause before a query is left as part of the query.
func (p *parser) with() Span {
	for start, i := p.next, p.next; p.sees("WITH") && i < len(p.tokens); i = p.skip(i) {
		if p.is(i-1, ")") && p.is(i, "INSERT", "UPDATE", "DELETE", "MERGE") {
			p.next = i
			return p.slice(start, i)
		}
	}
	return Span{}
}

func (p *parser) describe() Statement {
	isLastWord := p.next+1 >= len(p.tokens)
	ref, end, err := p.tableRef(p.next)
	switch {
	case err != nil:
		p.failWith(err)
	case end > 0 && !ref.Table.At.IsEmpty():
		p.next = end
		return &Describe{ref.Table, &ref}
	case !isLastWord && p.take("HISTORY"):
		h := &History{Table: p.table()}
		if p.take("LIMIT") {
			h.Limit = p.until("a number")
		}
		return h
	case !isLastWord && p.sees("DETAIL", "EXTENDED"):
		p.fail("this is not supported; the command info tells a table's files, size and options")
	case !isLastWord && p.take("TABLE"):
		return p.describe()
	case !isLastWord && end > 0, p.kind(p.next) == literal, !isLastWord && p.sees(queryStarts...):
		return &Query{p.whole()}
	}
	return &Describe{Table: p.table()}
}
