package sqltext

import "strings"

// Create is CREATE TABLE. It has Columns, a Query or both, or else a Clone.
type Create struct {
	Table                        Name
	IfNotExists                  bool
	Columns                      []Column
	Key, Precombine, PartitionBy []Name
	Properties                   []Change
	Query                        Span
	Clone                        *TableRef // with neither a Version nor a Time for the newest version
}

// Column is a column of a new table with its type, which may end in "not null".
type Column struct {
	Name Name
	Type string
	At   Span // of the type
}

// Alter is ALTER TABLE.
type Alter struct {
	Table   Name
	Changes []Change
}

// Rename is ALTER TABLE ... RENAME TO.
type Rename struct{ Table, NewName Name }

// Change is one step of an Alter, or an option of a new table.
type Change struct {
	Kind string // the flag of the alter command that does the same: add, drop, rename, type or set
	Path []Name // the column or field, or the option's name
	// Value is the type, the new name, or the option's value, which is empty for the default.
	Value string
}

// Drop is DROP TABLE.
type Drop struct {
	IfExists bool
	Table    Name
}

const noConstraints = "defaults, comments and constraints other than NOT NULL and a new table's PRIMARY KEY are not supported; leave this out"

func (p *parser) create() *Create {
	p.refuse("a table cannot be replaced in one step; use INSERT OVERWRITE, which keeps its history, or DROP TABLE first", "OR REPLACE")
	p.refuse("there are no views or temporary tables; name a query with WITH, or create a table", "VIEW", "TEMP", "TEMPORARY")
	p.expect("TABLE")
	s := &Create{IfNotExists: p.take("IF NOT EXISTS"), Table: p.table()}
	p.refuse("a clone always shares its source's files; leave this out, or copy the rows with CREATE TABLE ... AS", "DEEP CLONE")
	if p.take("SHALLOW CLONE", "CLONE") {
		s.Clone = p.cloneSource()
		return s
	}
	if p.sees("(") {
		p.bracketed(func() { p.tableElement(s) })
	}
	for !p.atEnd() {
		switch {
		case p.take("PRIMARY KEY", "KEY"):
			p.setOnce(&s.Key, p.columnNames())
		case p.take("PRECOMBINE BY", "PRECOMBINE"):
			p.setOnce(&s.Precombine, p.columnNames())
		case p.take("PARTITIONED BY", "PARTITION BY"):
			if p.isName(p.next+1) && p.isName(p.next+2) {
				p.failWith(p.slice(p.next+2, p.next+3).Errorf("name the column alone here, and give its type among the table's columns"))
			}
			p.setOnce(&s.PartitionBy, p.columnNames())
		case p.sees("USING", "LOCATION", "STORED AS"):
			p.fail("a table has the lake's own format and place; leave this out")
		case p.take("TBLPROPERTIES", "WITH"):
			p.bracketed(func() { s.Properties = append(s.Properties, p.property(true)) })
		case p.take("AS"):
			if !p.sees(queryStarts...) {
				p.fail("expected a query")
			}
			s.Query = p.until("a query")
		default:
			p.fail("expected PRIMARY KEY, PRECOMBINE, PARTITIONED BY, TBLPROPERTIES or AS")
		}
	}
	if s.Columns == nil && s.Query.IsEmpty() {
		p.fail("a table needs columns; list them in parentheses, or add AS and a query")
	}
	return s
}

func (p *parser) cloneSource() *TableRef {
	source := &TableRef{Table: p.takeName("a table")}
	switch {
	case p.take("VERSION AS OF", "FOR VERSION AS OF"):
		source.Version = p.until("a version")
	case p.take("TIMESTAMP AS OF", "FOR TIMESTAMP AS OF"):
		source.Time = p.until("a time")
	case !p.atEnd():
		p.fail("expected VERSION AS OF, TIMESTAMP AS OF or the end, as a clone has its source's definition")
	}
	return source
}

func (p *parser) setOnce(to *[]Name, names []Name) {
	if *to != nil && len(names) > 0 {
		p.failWith(names[0].At.Errorf("this is given twice; list all its columns in one place, as in PRIMARY KEY (a, b)"))
	}
	*to = names
}

func (p *parser) tableElement(s *Create) {
	if p.sees("CONSTRAINT") && p.is(p.next+2, "PRIMARY KEY") {
		p.next += 2
	}
	if p.take("PRIMARY KEY") {
		p.setOnce(&s.Key, p.columnNames())
		return
	}
	p.refuse(noConstraints, "UNIQUE (", "CHECK (", "FOREIGN KEY", "CONSTRAINT")
	name := p.takeName("a column")
	start := p.next
	text := p.typeText()
	column := Column{name, text, p.slice(start, p.next)}
	if p.take("PRIMARY KEY") {
		if p.setOnce(&s.Key, []Name{name}); p.take("NOT NULL") {
			column.Type += " not null"
		}
	}
	s.Columns = append(s.Columns, column)
}

// typeText reads a column's type. A comma inside angle brackets belongs to the type.
func (p *parser) typeText() string {
	var text strings.Builder
	start := p.next
	for depth := 0; !p.atEnd() && (depth > 0 || !p.sees(",", ")", "PRIMARY KEY")); p.next++ {
		switch {
		case p.sees("(", "[", "<"):
			depth++
		case p.sees(")", "]", ">"):
			depth--
		case depth == 0 && p.sees("DEFAULT", "CHECK", "UNIQUE", "REFERENCES", "COMMENT", "GENERATED", "COLLATE"):
			p.fail(noConstraints)
			return ""
		case depth == 0 && p.sees("USING"):
			p.fail("USING is not supported; UPDATE the column first, so that each value converts")
			return ""
		}
		if p.next > start && p.tokens[p.next-1].end < p.tokens[p.next].start {
			text.WriteByte(' ')
		}
		text.WriteString(p.text(p.next))
	}
	if p.next == start {
		p.fail("expected a type")
	}
	return text.String()
}

func (p *parser) property(hasValue bool) Change {
	simple := func(what string) Name {
		if kind := p.kind(p.next); kind == blank || kind == symbol || kind == literal && p.text(p.next)[0] != '\'' {
			p.fail("expected %s, as in 'merge' = 'on-write'", what)
			return Name{}
		}
		p.next++
		return p.name(p.next - 1)
	}
	c := Change{Kind: "set", Path: []Name{simple("an option's name")}}
	if hasValue {
		p.expect("=")
		c.Value = simple("a value").Text
	}
	return c
}

const renameAlone = "RENAME TO makes no version, so it cannot go with other changes; give it a statement of its own"

func (p *parser) alter() Statement {
	s := &Alter{Table: p.table()}
	if p.take("RENAME TO") {
		rename := &Rename{s.Table, p.table()}
		p.refuse(renameAlone, ",")
		return rename
	}
	add := func(c Change) { s.Changes = append(s.Changes, c) }
	oneOrMany := func(item func()) {
		if p.sees("(") {
			p.bracketed(item)
		} else {
			item()
		}
	}
	p.list(func() {
		p.refuse(renameAlone, "RENAME TO")
		p.refuse(noConstraints, "ADD CONSTRAINT", "ADD PRIMARY KEY", "DROP CONSTRAINT")
		switch {
		case p.take("ADD COLUMNS", "ADD COLUMN", "ADD"):
			p.refuse("IF NOT EXISTS is not supported for a column; leave it out", "IF NOT EXISTS")
			oneOrMany(func() { add(Change{"add", p.path(), p.typeText()}) })
			p.refuse(noConstraints, "PRIMARY KEY")
		case p.take("DROP COLUMNS", "DROP COLUMN", "DROP"):
			p.refuse("IF EXISTS is not supported for a column; leave it out", "IF EXISTS")
			oneOrMany(func() { add(Change{Kind: "drop", Path: p.path()}) })
		case p.take("RENAME COLUMN", "RENAME"):
			path := p.path()
			p.expect("TO")
			add(Change{"rename", path, p.takeName("a column").Text})
		case p.take("ALTER COLUMN", "ALTER"):
			add(p.alterColumn())
		case p.take("SET TBLPROPERTIES", "SET"):
			p.bracketed(func() { add(p.property(true)) })
		case p.take("UNSET TBLPROPERTIES", "RESET"):
			p.bracketed(func() { add(p.property(false)) })
		default:
			p.fail("expected ADD COLUMN, DROP COLUMN, RENAME COLUMN, ALTER COLUMN, SET TBLPROPERTIES, UNSET TBLPROPERTIES or RENAME TO")
		}
	})
	return s
}

func (p *parser) alterColumn() Change {
	path := p.path()
	switch {
	case p.take("SET NOT NULL"):
		return Change{"type", path, "not null"}
	case p.take("DROP NOT NULL"):
		return Change{"type", path, "null"}
	case !p.take("SET DATA TYPE", "SET TYPE", "TYPE"):
		p.fail("expected TYPE, SET NOT NULL or DROP NOT NULL")
	}
	return Change{"type", path, p.typeText()}
}
