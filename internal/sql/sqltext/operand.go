package sqltext

import "sort"

// Operand locates an operand of a comparison in a query.
type Operand struct {
	// Offset is the offset of a top-level token of the operand or, if Side is set, of the comparison's operator.
	Offset int
	Side   int // -1 before the operator, 1 after it
}

// Extents returns the byte range of each operand, which is empty if the operand was not found. It goes by the
// tokens alone, so the caller must verify the result.
func Extents(sql string, operands []Operand) [][2]int {
	found := make([][2]int, len(operands))
	s, err := (&Fragment{Text: sql}).split()
	for n, o := range operands {
		i := sort.Search(len(s.tokens), func(i int) bool { return int(s.tokens[i].start) >= o.Offset })
		if err != nil || i == len(s.tokens) || int(s.tokens[i].start) != o.Offset {
			continue
		}
		for o.Side != 0 && s.endsOperand(i) {
			i += o.Side
		}
		first, last := s.reach(i-1, -1), s.reach(i, 1)
		if o.Side < 0 {
			first, last = s.reach(i, -1), i
		}
		if 0 <= first && first <= i && i <= last {
			found[n] = [2]int{int(s.tokens[first].start), int(s.tokens[last].end)}
		}
	}
	return found
}

// reach returns the last token of an operand in one direction.
func (s Span) reach(i, step int) int {
	for depth := 0; s.kind(i) != blank; i += step {
		switch {
		case s.is(i, "(", "[", "{", "CASE"):
			depth += step
		case s.is(i, ")", "]", "}", "END"):
			depth -= step
		case depth == 0 && s.endsOperand(i):
			return i - step
		}
		if depth < 0 {
			break
		}
	}
	return i - step
}

// afterOperands are the words that bind no tighter than a comparison.
var afterOperands = []string{
	"AND", "OR", "NOT", "IS", "IN", "BETWEEN", "LIKE", "ILIKE", "WHEN", "THEN", "ELSE", "AS", "ASC", "DESC", "NULLS", "BY", "ON", "FOR",
	"SELECT", "DISTINCT", "FROM", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "OFFSET", "USING", "UNION", "EXCEPT", "INTERSECT",
	"JOIN", "INNER", "FULL", "CROSS", "NATURAL", "ASOF", "SEMI", "ANTI", "POSITIONAL",
}

func (s Span) endsOperand(i int) bool {
	switch s.text(i) {
	case ",", ";", "=", "!":
		return true
	case "<", ">":
		return !s.is(i, "< <", "> >") && !s.is(i-1, "< <", "> >", "- >")
	case ":":
		return !s.is(i, ": :") && !s.is(i-1, ": :")
	}
	return s.is(i, afterOperands...) || s.is(i, "LEFT", "RIGHT") && !s.is(i+1, "(")
}
