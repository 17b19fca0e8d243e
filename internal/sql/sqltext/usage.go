package sqltext

// Usage describes how a statement uses columns, as far as its tokens show. It goes by column names alone, and ignores their tables.
type Usage struct {
	// Pairs are columns that hold the same kind of value, as in a = b, a AS b, or a IN (SELECT b ...).
	Pairs [][2]string
	// Computed are the columns that go into a function, an operator or a cast.
	Computed []string
	// Lists maps the text of a file in "IN (FROM file)" to the column before the IN.
	Lists map[string]string
	// HasStar means that some query may take columns without naming them.
	HasStar bool
}

// column returns the name of the column, possibly qualified, that starts at a token. If there is none, end is 0.
func (s Span) column(i int) (name string, end int) {
	for s.isName(i) && s.is(i+1, ".") {
		i += 2
	}
	if !s.isName(i) || s.is(i+1, "(") && s.kind(i) == word {
		return "", 0
	}
	return s.unquoted(i), i + 1
}

var operators = []string{"+", "-", "/", "%", "^", "|", "&", "~", "[", ": :", "LIKE", "ILIKE"}

// isOperand reports whether an operator stands beside some tokens.
func (s Span) isOperand(start, end int) bool {
	return s.is(start-1, operators...) || s.is(end, operators...) || s.is(start-1, "*") && !s.is(start, "FROM") || s.is(end, "*")
}

// keywordsBeforeBrackets are the words that may precede a bracket without being a function.
var keywordsBeforeBrackets = []string{"ON", "USING", "VALUES", "INSERT", "IN", "AND", "OR", "NOT", "WHERE", "SET", "SELECT", "EXCLUDE", "BY"}

// AddUsage adds the span's use of columns to u.
func (s Span) AddUsage(u *Usage) {
	inCall := []bool{false}
	for i := 0; i < len(s.tokens); i++ {
		name, end := s.column(i)
		u.HasStar = u.HasStar || s.is(i-1, "SELECT *", "DISTINCT *", ", *", ". *", "COLUMNS (") || s.is(i, "FROM") && !s.followsSelect(i)
		switch {
		case s.is(i, "("):
			isCall := s.isName(i-1) && !s.is(i-1, keywordsBeforeBrackets...) && !s.is(i-2, "INTO", "OVERWRITE", "TABLE")
			inCall = append(inCall, !s.isSubquery(i) && (isCall || inCall[len(inCall)-1]))
		case s.is(i, ")"):
			inCall = inCall[:len(inCall)-1]
		case end == 0:
		case inCall[len(inCall)-1] || s.isOperand(i, end):
			u.Computed, i = append(u.Computed, name), end-1
		case s.tokens[i].isTable && s.is(i-1, "(", ",") && s.is(end, ",", ")"): // in USING (a, b)
			u.Pairs = append(u.Pairs, [2]string{name, name})
		default:
			s.addPair(u, name, end)
			i = end - 1
		}
	}
}

// followsSelect reports whether a FROM has a list of columns before it.
func (s Span) followsSelect(from int) bool {
	for i, depth := from, 0; i >= 0 && depth >= 0; i-- {
		switch {
		case s.is(i, ")"):
			depth++
		case s.is(i, "("):
			depth--
		case depth == 0 && s.is(i, "SELECT"):
			return true
		case depth == 0 && s.is(i, "UNION", "EXCEPT", "INTERSECT"):
			return false
		}
	}
	return false
}

// addPair records the column or file, if any, that the tokens after a column pair it with.
func (s Span) addPair(u *Usage, name string, next int) {
	next += s.match(next, "NOT")
	if start := next + max(s.match(next, "IN ( FROM"), s.match(next, "IN ( SELECT * FROM")); start > next {
		if f, _ := s.file(start); f != nil {
			u.Lists[f.At.String()] = name
		}
		return
	}
	for _, link := range []string{"=", "AS", "IS NOT DISTINCT FROM", "IN ( SELECT DISTINCT", "IN ( SELECT"} {
		if start := next + s.match(next, link); start > next {
			if other, end := s.column(start); end > 0 && !s.isOperand(start, end) {
				u.Pairs = append(u.Pairs, [2]string{name, other})
			}
			return
		}
	}
}

// Column returns the column's name if the expression is a bare column, and otherwise "".
func (s Span) Column() string {
	if name, end := s.column(0); end == len(s.tokens) {
		return name
	}
	return ""
}

// Selected describes each item of a query's select list: the name of a bare column, "*" for all columns, or "" for
// any other expression. It stops at an item that may stand for any number of columns.
func (s Span) Selected() (columns []string) {
	p := &parser{Span: s}
	for !p.atEnd() && !p.sees("SELECT", "UNION", "EXCEPT", "INTERSECT") {
		p.next = p.skip(p.next)
	}
	if !p.take("SELECT DISTINCT", "SELECT") {
		return []string{"*"}
	}
	for isFirst := true; isFirst || p.take(","); isFirst = false {
		item := p.until("a value", ",", "FROM")
		switch name, end := item.column(0); {
		case len(item.tokens) == 1 && item.is(0, "*"), len(item.tokens) == 3 && item.is(1, ". *"):
			columns = append(columns, "*")
		case item.is(0, "*", "COLUMNS (") || item.is(1, ". *"):
			return columns
		case end == len(item.tokens) || end > 0 && item.is(end, "AS") && end+2 == len(item.tokens):
			columns = append(columns, name)
		default:
			columns = append(columns, "")
		}
	}
	return columns
}
