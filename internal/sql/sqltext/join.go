package sqltext

// ColumnRef is an expression that is only a column. Table is empty if the column is not qualified.
type ColumnRef struct{ Table, Column string }

// ColumnRef returns the column that the span names, if it is nothing else.
func (s Span) ColumnRef() (ref ColumnRef, isColumn bool) {
	switch s = s.unbracketed(); {
	case len(s.tokens) == 1 && s.isName(0) && !s.is(0, "NULL", "TRUE", "FALSE", "DEFAULT"):
		return ColumnRef{Column: s.unquoted(0)}, true
	case len(s.tokens) == 3 && s.isName(0) && s.is(1, ".") && s.isName(2):
		return ColumnRef{s.unquoted(0), s.unquoted(2)}, true
	}
	return ref, false
}

// unbracketed returns the span without the parentheses around all of it, other than those of a subquery.
func (s Span) unbracketed() Span {
	for len(s.tokens) > 2 && s.is(0, "(") && !s.isSubquery(0) && s.skip(0) == len(s.tokens) {
		s = s.slice(1, len(s.tokens)-1)
	}
	return s
}

// cut splits the span around the first of some operators that stands outside brackets. Without one, both sides are empty.
func (s Span) cut(operators ...string) (left, right Span) {
	p := parser{Span: s}
	if left = p.until("a value", operators...); !p.take(operators...) {
		return Span{}, Span{}
	}
	return left, s.slice(p.next, len(s.tokens))
}

// EqualColumns returns the columns of a condition such as t.id = s.id, if that is all it is.
func (s Span) EqualColumns() (a, b ColumnRef, isEquality bool) {
	left, right := s.cut("= =", "=", "IS NOT DISTINCT FROM")
	a, isLeftColumn := left.ColumnRef()
	b, isRightColumn := right.ColumnRef()
	return a, b, isLeftColumn && isRightColumn
}

// InSubquery returns the sides of a condition such as id IN (SELECT ...), if that is all it is. The subquery keeps its parentheses.
func (s Span) InSubquery() (column, subquery Span, isIn bool) {
	column, subquery = s.cut("IN")
	_, isColumn := column.ColumnRef()
	return column, subquery, isColumn && subquery.isSubquery(0) && subquery.skip(0) == len(subquery.tokens)
}

// IsRowByRow reports whether an expression has no subquery and no window, so that it needs one row at a time.
func (s Span) IsRowByRow() bool {
	for i := range s.tokens {
		if s.is(i, "OVER") {
			return false
		}
	}
	return !s.hasSubquery()
}

// UsingColumns returns the columns of a MERGE's USING (a, b).
func (e *Edit) UsingColumns() []Name { return (&parser{Span: e.Predicate}).columnNames() }

// SingleSource returns the alias of the source, if that is one table, file, function or query.
func (e *Edit) SingleSource() (alias string, isSingle bool) {
	if e.Operation == OperationMerge || e.Source.IsEmpty() {
		return e.SourceAlias, !e.Source.IsEmpty()
	}
	p, parsed := parser{Span: e.Source}, Edit{}
	p.mergeSource(&parsed)
	return parsed.SourceAlias, p.err == nil && p.atEnd()
}

// SourceFile returns the source if it is a file with no options and no other names for its columns, and otherwise nil.
func (e *Edit) SourceFile() *File {
	f, err := e.Source.file(0)
	if err != nil || f == nil || f.Quoted != "" || len(f.Options) > 0 {
		return nil
	}
	if alias := e.Source.slice(len(f.At.tokens), len(e.Source.tokens)); alias.is(len(alias.tokens)-1, ")") {
		return nil
	}
	return f
}
