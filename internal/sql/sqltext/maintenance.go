package sqltext

import "strings"

// Undrop is UNDROP TABLE.
type Undrop struct{ Table Name }

// Optimize is OPTIMIZE, which compacts.
type Optimize struct {
	Table  Name
	SortBy []Name
}

// Vacuum is VACUUM, of the whole lake if Table is nil.
type Vacuum struct {
	Table  *Name
	Retain Name // as the option "retain" spells it; empty for the table's own
	DryRun bool
}

// Restore is RESTORE.
type Restore struct{ TableRef }

// tableAfterKeyword reads a table's name after an optional TABLE.
func (p *parser) tableAfterKeyword() Name {
	if p.next+1 < len(p.tokens) {
		p.take("TABLE")
	}
	name := p.takeName("a table")
	p.refuse("a table has a single name; one that is not a plain word goes in double quotes", ".", "-", "/")
	return name
}

func (p *parser) optimize() Statement {
	o := &Optimize{Table: p.tableAfterKeyword()}
	p.refuse("OPTIMIZE takes no condition, and passes over the partitions that need nothing; leave this out", "WHERE")
	p.refuse("there is no Z-order; SORT BY sorts by the first column, and then by the next", "ZORDER")
	switch {
	case !p.take("SORT BY", "ORDER BY"):
	case p.sees("("):
		o.SortBy = p.columnNames()
	default:
		p.list(func() { o.SortBy = append(o.SortBy, p.takeName("a column")) })
	}
	p.refuse("rows are always sorted in ascending order; leave this out", "ASC", "DESC")
	return o
}

func (p *parser) vacuum() Statement {
	v := new(Vacuum)
	if !p.atEnd() && !p.sees("DRY RUN") && (!p.sees("RETAIN") || p.kind(p.next+1) != number) {
		v.Table = new(p.tableAfterKeyword())
	}
	if p.take("RETAIN") {
		count := p.until("a number", "SECONDS", "MINUTES", "HOURS", "DAYS", "WEEKS", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "DRY")
		if p.atEnd() || p.sees("DRY") {
			p.fail("expected SECONDS, MINUTES, HOURS, DAYS or WEEKS")
		}
		unit := p.takeName("a unit").Text + " "
		v.Retain = Name{Text: count.String() + strings.ToLower(unit[:1]), At: count}
	}
	v.DryRun = p.take("DRY RUN")
	return v
}

func (p *parser) restore() Statement {
	r := new(Restore)
	r.Table = p.tableAfterKeyword()
	switch p.take("TO"); {
	case p.take("VERSION AS OF"):
		r.Version = p.until("a version")
	case p.take("TIMESTAMP AS OF"):
		r.Time = p.until("a time")
	default:
		p.fail("expected TO VERSION AS OF or TO TIMESTAMP AS OF")
	}
	return r
}
