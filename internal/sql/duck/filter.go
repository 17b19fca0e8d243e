//go:build cgo

package duck

import (
	"bytes"
	"encoding/json"
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// expression is an expression in an optimized plan. Its Type says which of the other fields apply.
type expression struct {
	Class    string       `json:"expression_class"`
	Type     string       `json:"type"`
	Name     string       `json:"name"`
	Index    int          `json:"index"`
	Value    constant     `json:"value"`
	Children []expression `json:"children"`

	Left  *expression `json:"left"`
	Right *expression `json:"right"`

	Input          *expression `json:"input"`
	Lower          *expression `json:"lower"`
	Upper          *expression `json:"upper"`
	LowerInclusive bool        `json:"lower_inclusive"`
	UpperInclusive bool        `json:"upper_inclusive"`
}

type constant struct {
	IsNull bool            `json:"is_null"`
	Value  json.RawMessage `json:"value"`
}

var comparisons = map[string]view.Outcomes{
	"COMPARE_EQUAL":                view.Equal,
	"COMPARE_NOT_DISTINCT_FROM":    view.Equal,
	"COMPARE_NOTEQUAL":             view.Less | view.Greater,
	"COMPARE_DISTINCT_FROM":        view.Less | view.Greater | view.Null,
	"COMPARE_LESSTHAN":             view.Less,
	"COMPARE_LESSTHANOREQUALTO":    view.Less | view.Equal,
	"COMPARE_GREATERTHAN":          view.Greater,
	"COMPARE_GREATERTHANOREQUALTO": view.Greater | view.Equal,
}

// mirrored returns the outcomes of a comparison whose sides are swapped.
func mirrored(o view.Outcomes) view.Outcomes {
	if either := view.Less | view.Greater; o&either != 0 && o&either != either {
		return o ^ either
	}
	return o
}

// translator turns conditions on the rows of a scan into filters. A filter passes at least the rows that its
// condition does, so a condition that is not understood becomes the zero filter.
type translator struct {
	table   schema.Schema
	columns []int // the table's column for each column of the scan
	isExact bool
}

func (t *translator) filters(conditions []expression) []view.Filter {
	filters := make([]view.Filter, len(conditions))
	for i := range conditions {
		filters[i] = t.filter(&conditions[i])
	}
	return filters
}

func (t *translator) filter(e *expression) view.Filter {
	wanted, isComparison := comparisons[e.Type]
	switch {
	case e.Type == "CONJUNCTION_AND":
		return view.AllOf(t.filters(e.Children)...)
	case e.Type == "CONJUNCTION_OR":
		return view.AnyOf(t.filters(e.Children)...)
	case isComparison && e.Left != nil && e.Right != nil:
		if t.column(e.Left) < 0 {
			return t.compare(e.Right, e.Left, mirrored(wanted))
		}
		return t.compare(e.Left, e.Right, wanted)
	case e.Class == "BOUND_BETWEEN" && e.Type == "COMPARE_BETWEEN":
		return view.AllOf(t.compare(e.Input, e.Lower, orEqual(view.Greater, e.LowerInclusive)), t.compare(e.Input, e.Upper, orEqual(view.Less, e.UpperInclusive)))
	case e.Type == "COMPARE_IN" && len(e.Children) > 1:
		return t.in(&e.Children[0], e.Children[1:])
	case e.Type == "COMPARE_NOT_IN" && len(e.Children) > 1:
		var filters []view.Filter
		for i := 1; i < len(e.Children); i++ {
			filters = append(filters, t.compare(&e.Children[0], &e.Children[i], view.Less|view.Greater))
		}
		return view.AllOf(filters...)
	case e.Type == "OPERATOR_IS_NULL":
		return t.test(&e.Children[0], view.Null)
	case e.Type == "OPERATOR_IS_NOT_NULL":
		return t.test(&e.Children[0], view.NotNull)
	case e.Class == "BOUND_REF": // a bool column
		return t.test(e, view.Equal, scalar.AppendIntKey(nil, 1))
	case e.Type == "OPERATOR_NOT":
		return t.test(&e.Children[0], view.Equal, scalar.AppendIntKey(nil, 0))
	case e.Class == "BOUND_FUNCTION" && (e.Name == "prefix" || e.Name == "starts_with") && len(e.Children) == 2:
		return t.startsWith(&e.Children[0], &e.Children[1])
	}
	return view.Filter{}
}

func orEqual(o view.Outcomes, isInclusive bool) view.Outcomes {
	if isInclusive {
		return o | view.Equal
	}
	return o
}

// column returns the index of the table's column that an expression refers to, or -1 if it is not a bare column.
func (t *translator) column(e *expression) int {
	if e.Name == "normalized_interval" && len(e.Children) == 1 { // DuckDB adds it to a comparison, and it keeps a duration's length
		e = &e.Children[0]
	}
	if e.Class != "BOUND_REF" || e.Index >= len(t.columns) {
		return -1
	}
	return max(-1, t.columns[e.Index])
}

// test returns the test of an expression, if that is a bare column.
func (t *translator) test(e *expression, passes view.Outcomes, keys ...[]byte) view.Filter {
	if column := t.column(e); column >= 0 {
		return view.Filter{Column: column, Passes: passes, Keys: keys}
	}
	return view.Filter{}
}

// compare returns a filter for the rows that compare with a constant as wanted. The column and the constant have
// the same type, since otherwise the column would be inside a cast.
func (t *translator) compare(e, value *expression, wanted view.Outcomes) view.Filter {
	column := t.column(e)
	if column < 0 || value.Class != "BOUND_CONSTANT" || value.Value.IsNull {
		return view.Filter{}
	}
	first, last := keysOf(shown(&t.table.Fields[column].Type, t.isExact), value.Value.Value)
	switch {
	case first == nil:
		return view.Filter{}
	case bytes.Equal(first, last):
		return t.test(e, wanted, first)
	}
	// A value with cut nanoseconds looks equal to the constant, but is greater. The scan must meet it, to refuse the statement.
	greatestNotAbove := slices.MinFunc([][]byte{first, last}, bytes.Compare)
	var either []view.Filter
	for _, part := range []struct {
		outcome view.Outcomes
		filter  view.Filter
	}{
		{view.Null, t.test(e, view.Null)},
		{view.Less, t.test(e, view.Less, first)},
		{view.Equal, view.AllOf(t.test(e, view.Greater|view.Equal, first), t.test(e, view.Less|view.Equal, last))},
		{view.Greater, t.test(e, view.Greater, greatestNotAbove)},
	} {
		if wanted&part.outcome != 0 {
			either = append(either, part.filter)
		}
	}
	return view.AnyOf(either...)
}

// in puts the constants of a list into one test, so that a long list takes a binary search.
func (t *translator) in(e *expression, values []expression) view.Filter {
	var keys [][]byte
	var either []view.Filter
	for i := range values {
		if f := t.compare(e, &values[i], view.Equal); f.Passes == view.Equal {
			keys = append(keys, f.Keys...)
		} else if values[i].Class != "BOUND_CONSTANT" || !values[i].Value.IsNull {
			either = append(either, f)
		}
	}
	if slices.SortFunc(keys, bytes.Compare); len(keys) > 0 {
		either = append(either, t.test(e, view.Equal, slices.CompactFunc(keys, bytes.Equal)...))
	}
	return view.AnyOf(either...)
}

func (t *translator) startsWith(e, value *expression) view.Filter {
	var prefix string
	column, from := t.column(e), t.compare(e, value, view.Greater|view.Equal)
	if from.Passes == 0 || t.table.Fields[column].Type.Kind != schema.String || json.Unmarshal(value.Value.Value, &prefix) != nil {
		return view.Filter{}
	}
	if end := scalar.AfterPrefix([]byte(prefix), false); end != nil {
		return view.AllOf(from, t.test(e, view.Less, scalar.NewKeyEncoder(&t.table.Fields[column].Type)(nil, end)))
	}
	return from
}
