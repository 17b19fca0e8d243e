package sqltext

import (
	"slices"
	"strings"
)

// isSubquery reports whether a token opens a subquery.
func (s Span) isSubquery(i int) bool {
	return s.is(i, "(") && !s.is(i+1, "(") && s.is(i+1, queryStarts...)
}

// AllConjuncts splits a condition at its top-level ANDs, also where they stand in parentheses.
func (s Span) AllConjuncts() (parts []Span) {
	stops := []string{"AND", "BETWEEN", "OR", "- >"} // the last two bind less tightly than AND
	s = s.unbracketed()
	for p := (parser{Span: s}); !p.atEnd(); p.take("AND") {
		start := p.next
		for p.until("a condition", stops...); p.take("BETWEEN"); p.until("a value", stops...) {
			p.until("a value", "AND")
			p.expect("AND")
		}
		if p.err != nil || !p.atEnd() && !p.sees("AND") || p.next-start == len(s.tokens) || p.next == len(s.tokens)-1 {
			return []Span{s}
		}
		parts = append(parts, s.slice(start, p.next).AllConjuncts()...)
	}
	return parts
}

// Conjuncts is AllConjuncts without the parts that have a subquery.
func (s Span) Conjuncts() []Span { return slices.DeleteFunc(s.AllConjuncts(), Span.hasSubquery) }

func (s Span) hasSubquery() bool {
	for i := range s.tokens {
		if s.isSubquery(i) {
			return true
		}
	}
	return false
}

// NamesRow reports whether a table's name stands alone, where it may mean a whole row.
func (s Span) NamesRow(table string) bool {
	for i := range s.tokens {
		if s.isName(i) && !s.is(i+1, ".") && !s.is(i-1, ".") && !s.startsTable(i) && strings.EqualFold(s.unquoted(i), table) {
			return true
		}
	}
	return false
}

// RefuseUnnamedColumns fails if an expression takes columns by pattern or position, other than in a subquery.
func (s Span) RefuseUnnamedColumns() error {
	for i := 0; i < len(s.tokens); i++ {
		switch {
		case s.isSubquery(i):
			i = s.skip(i) - 1
		case s.is(i, "COLUMNS (", "#", ". *"):
			return s.slice(i, i+1).Errorf("a write cannot take columns by pattern or position; name each one, or do this in a subquery")
		}
	}
	return nil
}

// Literals returns the strings and numbers in a condition. It leaves out values after <, >, <> and !=, which no selected row has.
func (s Span) Literals() (values []string) {
	for i := range s.tokens {
		if (s.kind(i) == literal || s.kind(i) == number) && !s.is(i-1, "<", ">") && !s.is(i-2, "! =") {
			values = append(values, s.unquoted(i))
		}
	}
	return values
}

// IsLookup reports whether a condition only lists values, as with =, IN and OR, so that any one of its Literals selects a row.
func (s Span) IsLookup() bool {
	for i := range s.tokens {
		if s.is(i, "AND", "NOT", "DISTINCT", "CASE", "FALSE") || s.kind(i) == symbol && !s.is(i, "=", "(", ")", ",", ".", ":") {
			return false
		}
	}
	return true
}
