package sqltext

import (
	"slices"
	"strings"
)

// Insert is INSERT INTO or INSERT OVERWRITE. Its rows come from Values, or else from Query.
type Insert struct {
	With    Span
	Table   Name
	Columns []Name
	ByName  bool

	Overwrites bool
	Partitions []Name // set if only the partitions of the new rows are overwritten
	Where      Span   // set if only the rows that match are overwritten

	Values []Row
	Query  Span
}

// Row is a row of VALUES. An empty cell is DEFAULT.
type Row struct {
	At    Span
	Cells []Span
}

const useMerge = "to update the rows whose keys exist, use MERGE"

func (p *parser) insert(with Span) *Insert {
	p.refuse(useMerge, "OR")
	s := &Insert{With: with, Overwrites: p.take("OVERWRITE")}
	if !p.take("INTO") && !s.Overwrites {
		p.fail("expected INTO or OVERWRITE")
	}
	p.take("TABLE")
	s.Table = p.table()
	if s.Overwrites && p.take("PARTITION") {
		p.bracketed(func() {
			s.Partitions = append(s.Partitions, p.takeName("a column"))
			p.refuse("name the columns alone, or use INSERT INTO t REPLACE WHERE for a fixed value", "=")
		})
	}
	p.refuse("rows find their own partitions; leave this out, and give its values as columns", "PARTITION (")
	if p.sees("(") && (!p.is(p.next+1, queryStarts...) || p.is(p.next+2, ",", ")")) {
		s.Columns = p.columnNames()
	} else if !p.take("BY POSITION") {
		s.ByName = p.take("BY NAME")
	}
	if !s.Overwrites && p.take("REPLACE WHERE") {
		s.Overwrites, s.Where = true, p.until("a condition", "SELECT", "FROM", "VALUES", "WITH")
	}
	start := p.next
	if !s.ByName && p.take("VALUES") && p.sees("(") {
		p.list(func() { s.Values = append(s.Values, p.row()) })
	}
	if s.Values == nil || !p.atEnd() { // any rows are only the start of a query
		s.Values, p.next = nil, start
		if !p.sees(queryStarts...) {
			p.fail("expected VALUES or a query")
		}
		s.Query = p.until("a query", "ON CONFLICT", "RETURNING")
	}
	p.refuse(useMerge, "ON CONFLICT")
	return s
}

func (p *parser) row() Row {
	start := p.next
	var cells []Span
	p.bracketed(func() { cells = append(cells, p.value(",")) })
	return Row{p.slice(start, p.next), cells}
}

// value reads an expression, or returns an empty span for DEFAULT.
func (p *parser) value(stops ...string) Span {
	value := p.until("a value", stops...)
	if len(value.tokens) == 1 && value.is(0, "DEFAULT") {
		return Span{}
	}
	return value
}

// IsLiteral reports whether a cell is just a string, or a number with any sign.
func (s Span) IsLiteral() bool {
	first := s.match(0, "-") + s.match(0, "+")
	return len(s.tokens) == first+1 && (s.kind(first) == number || first == 0 && s.kind(first) == literal)
}

// Signature is the same for two cells only if they consist of the same words and kinds of constant. It is empty
// for a cell that fits any type.
func (s Span) Signature() string {
	const exactDigits = 18
	var parts []string
	for i := range s.tokens {
		part := strings.ToUpper(s.text(i))
		switch kind := s.kind(i); {
		case part == "NULL", kind == symbol && strings.ContainsAny(part, "()[]{},:-"):
			continue
		case part == "FALSE":
			part = "TRUE"
		case kind == literal:
			part = "''"
		case kind == number && len(part) <= exactDigits && !s.is(i-1, "(") && !s.is(i+1, ")"): // not a precision or a scale
			part = "0"
		}
		parts = append(parts, part)
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), " ")
}
