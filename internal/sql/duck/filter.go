//go:build cgo

package duck

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/big"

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

// orders is a set of the outcomes of comparing a column's value with a constant.
type orders struct{ less, equal, greater bool }

var comparisons = map[string]orders{
	"COMPARE_EQUAL":                {equal: true},
	"COMPARE_NOT_DISTINCT_FROM":    {equal: true},
	"COMPARE_NOTEQUAL":             {less: true, greater: true},
	"COMPARE_LESSTHAN":             {less: true},
	"COMPARE_LESSTHANOREQUALTO":    {less: true, equal: true},
	"COMPARE_GREATERTHAN":          {greater: true},
	"COMPARE_GREATERTHANOREQUALTO": {greater: true, equal: true},
}

// translator turns conditions on the rows of a scan into filters.
type translator struct {
	table   schema.Schema
	columns []int // the table's column for each column of the scan
	isExact bool
}

func passAll(func(int) view.Bounds) bool { return true }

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
		return allOf(t.filters(e.Children))
	case e.Type == "CONJUNCTION_OR":
		return anyOf(t.filters(e.Children))
	case isComparison && e.Left != nil && e.Right != nil:
		return allOf([]view.Filter{t.compare(e.Left, e.Right, wanted), t.compare(e.Right, e.Left, orders{wanted.greater, wanted.equal, wanted.less})})
	case e.Class == "BOUND_BETWEEN" && e.Type == "COMPARE_BETWEEN":
		return allOf([]view.Filter{
			t.compare(e.Input, e.Lower, orders{greater: true, equal: e.LowerInclusive}), t.compare(e.Input, e.Upper, orders{less: true, equal: e.UpperInclusive}),
		})
	case e.Type == "COMPARE_IN" && len(e.Children) > 1:
		var filters []view.Filter
		for i := 1; i < len(e.Children); i++ {
			filters = append(filters, t.compare(&e.Children[0], &e.Children[i], orders{equal: true}))
		}
		return anyOf(filters)
	case e.Type == "OPERATOR_IS_NULL" || e.Type == "OPERATOR_IS_NOT_NULL":
		if column := t.column(&e.Children[0]); column >= 0 {
			return func(boundsOf func(int) view.Bounds) bool {
				return e.Type == "OPERATOR_IS_NULL" && boundsOf(column).HasNulls || e.Type != "OPERATOR_IS_NULL" && boundsOf(column).HasValues
			}
		}
	case e.Class == "BOUND_FUNCTION" && (e.Name == "prefix" || e.Name == "starts_with") && len(e.Children) == 2:
		return t.bounded(&e.Children[0], &e.Children[1], orders{equal: true}, orderOfStart)
	}
	return passAll
}

// column returns the index of the table's column that an expression refers to, or -1 if it is not a bare column.
func (t *translator) column(e *expression) int {
	if e.Class != "BOUND_REF" || e.Index >= len(t.columns) {
		return -1
	}
	return max(-1, t.columns[e.Index])
}

func (t *translator) compare(column, value *expression, wanted orders) view.Filter {
	return t.bounded(column, value, wanted, orderOf)
}

// order compares a stored value with a constant. It must be monotonic, so that it can be applied to a column's bounds.
type order func(value []byte) (result int, isKnown bool)

// bounded returns a filter for the rows that compare with a constant as wanted. The column and the constant have
// the same type, since otherwise the column would be inside a cast.
func (t *translator) bounded(e, value *expression, wanted orders, orderFor func(*schema.Type, json.RawMessage) order) view.Filter {
	column := t.column(e)
	if column < 0 || value.Class != "BOUND_CONSTANT" || value.Value.IsNull {
		return passAll
	}
	kind := t.table.Fields[column].Type.Kind
	compare := orderFor(shown(&t.table.Fields[column].Type, t.isExact), value.Value.Value)
	if compare == nil {
		return passAll
	}
	return func(boundsOf func(int) view.Bounds) bool {
		bounds := boundsOf(column)
		if !bounds.HasValues || bounds.Min == nil {
			return bounds.HasValues
		}
		least, knowsLeast := compare(bounds.Min)
		most, knowsMost := compare(bounds.Max)
		mayHoldNaN := kind.IsFloat() // statistics leave NaN out, and DuckDB sorts it last
		return !knowsLeast || !knowsMost || wanted.less && least < 0 || wanted.greater && (most > 0 || mayHoldNaN) || wanted.equal && least <= 0 && most >= 0
	}
}

func orderOfStart(t *schema.Type, constant json.RawMessage) order {
	var start string
	if t.Kind != schema.String || json.Unmarshal(constant, &start) != nil {
		return nil
	}
	return func(value []byte) (int, bool) {
		return bytes.Compare(value[:min(len(value), len(start))], []byte(start)), true
	}
}

// orderOf returns the order of a type's values against a constant, or nil if either is not understood.
func orderOf(t *schema.Type, constant json.RawMessage) order {
	var text string
	var float float64
	switch {
	case t.Kind == schema.String && json.Unmarshal(constant, &text) == nil:
		return func(value []byte) (int, bool) { return bytes.Compare(value, []byte(text)), true }
	case t.Kind.IsFloat() && json.Unmarshal(constant, &float) == nil:
		if t.Kind != schema.Float64 {
			float = float64(float32(float))
		}
		return func(value []byte) (int, bool) {
			return cmp.Compare(scalar.Float(value), float), !math.IsNaN(scalar.Float(value))
		}
	case scalar.IsBytes(t.Kind), t.Kind.IsFloat(), t.Kind.IsNested(), t.Kind == schema.Duration:
		return nil
	}
	number := integerOf(constant)
	if number == nil {
		return nil
	}
	bits, isSigned := t.Kind.IntegerBits()
	put, width := putterFor(t, func() {}), widthOf(t)
	return func(value []byte) (int, bool) {
		slot := make([]byte, width, width+1)
		if copy(slot, value); put != nil && put(slot, value) != nil {
			return 0, false
		}
		if bits > 0 && !isSigned {
			slot = append(slot, 0)
		}
		return signed(new(big.Int), slot).Cmp(number), true
	}
}

// integerOf returns a constant as the number that a vector holds, or nil.
func integerOf(constant json.RawMessage) *big.Int {
	var wide struct{ Upper, Lower *big.Int }
	switch {
	case string(constant) == "true":
		return big.NewInt(1)
	case string(constant) == "false":
		return big.NewInt(0)
	case json.Unmarshal(constant, &wide) == nil && wide.Upper != nil && wide.Lower != nil:
		return wide.Lower.Add(wide.Lower, wide.Upper.Lsh(wide.Upper, 64))
	}
	number, _ := new(big.Int).SetString(string(constant), 10)
	return number
}
