package sqltext

// Literals returns the strings and numbers that the span spells out, but for those after <, >, <> and !=, which no selected row has.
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
