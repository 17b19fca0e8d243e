//go:build cgo

package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// coercion is an implicit cast on one side of a comparison that could change some values.
type coercion struct {
	check
	cast    node
	operand sqltext.Operand
	isOrder bool
	input   node // the operator that gives the operand its rows, if that is known
}

// compare checks a comparison, or a condition of a join.
func (a *audit) compare(n node, comparison string) {
	operands := slices.Clone(n.list("children"))
	for _, key := range []string{"left", "right", "input", "lower", "upper"} {
		if n[key] != nil {
			operands = append(operands, n[key])
		}
	}
	// A time is before a given microsecond exactly if it still is after being rounded down. The same holds for an integer and a float.
	isBefore := [][]string{{"COMPARE_LESSTHAN", "COMPARE_GREATERTHANOREQUALTO"}, {"COMPARE_GREATERTHAN", "COMPARE_LESSTHANOREQUALTO"}}
	isOrder := strings.Contains(comparison, "THAN") || strings.Contains(comparison, "BETWEEN")
	for i, operand := range operands {
		mayFloor := len(operands) == 2 && slices.Contains(isBefore[i], comparison)
		if side := nodeOf(operand); side.is("BOUND_CAST") && !a.isExplicit(side) {
			c := coercion{cast: side, operand: sqltext.Operand{Offset: side.offset()}, isOrder: isOrder}
			if side.offset() < 0 && (i == 0 || len(operands) == 2) { // as for COALESCE, or a slice
				c.operand = sqltext.Operand{Offset: n.offset(), Side: 2*i - 1}
			}
			c.isJSON = side.at("child").logicalType().at("type_info").text("alias") == "JSON"
			if c.from, c.to = scalarType(side.at("child").logicalType()), scalarType(side.logicalType()); isOrder && scalar.IsWhole(&c.from) {
				c.rounding = roundingOf(i, len(operands), mayFloor)
			}
			if n["comparison"] != nil && i < len(a.inputs) {
				c.input = nodeOf(a.inputs[i])
			} else if len(a.inputs) == 1 {
				c.input = nodeOf(a.inputs[0])
			}
			others := operands[:1]
			if i == 0 {
				others = operands[1:]
			}
			a.coerce(c, others)
		}
		_, isLiteral := nodeOf(operand).at("child").literal()
		switch {
		case isLiteral && (mayFloor || i == 2 && n["upper_inclusive"] == true):
			a.walk(operand, bounds)
		case mayFloor:
			a.walk(operand, floors)
		default:
			a.walk(operand, decides)
		}
	}
}

// roundingOf returns the direction in which an operand of <, > or BETWEEN may be rounded. The middle of a BETWEEN may not be rounded.
func roundingOf(operand, operands int, mayFloor bool) big.Accuracy {
	switch {
	case mayFloor, operand == 2:
		return big.Below
	case operands == 2, operand == 1:
		return big.Above
	}
	return big.Exact
}

// coerce records a cast unless it is harmless. A decimal with a fraction is ordered with a float as a float, unchecked.
func (a *audit) coerce(c coercion, others []any) {
	child := c.cast.at("child")
	switch {
	case c.from.Kind == schema.String:
		isPadded := child.text("name") == "strftime" && scalar.IsWhole(&c.to) // leading zeros from strftime are padding, and not part of a code
		isMisread := scalar.IsNumber(c.to.Kind) || c.to.Kind == schema.Date || c.to.Unit != 0
		_, isLiteral := child.uncast().literal() // checkLiteral handles a literal
		if isLiteral && c.to.Kind.IsFloat() && !c.isOrder {
			a.checkWhole(child.uncast(), &c.to)
		}
		if !isMisread || isPadded || isLiteral && !c.isJSON || child.uncast().at("value")["is_null"] == true || child.uncast().text("name") == checkFunction {
			return
		}
	case !c.to.Kind.IsFloat() || !mayOutgrow(&c.from, &c.to), c.isOrder && !scalar.IsWhole(&c.from):
		return
	case child.uncast().is("BOUND_CONSTANT"):
		if !c.isOrder {
			a.checkWhole(child.uncast(), &c.to)
		}
		if !c.isOrder || isSmall(child, &c.to) {
			return
		}
	case scalar.IsWhole(&c.from) && !slices.ContainsFunc(others, func(other any) bool { return !isSmall(nodeOf(other), &c.to) }):
		return
	}
	a.coercions = append(a.coercions, c)
}

// mayOutgrow reports whether an exact numeric type has values that a float type cannot hold.
func mayOutgrow(exact, float *schema.Type) bool {
	bits, _ := exact.Kind.IntegerBits()
	return bits > mantissaBits(float) || exact.Kind == schema.Decimal && exact.Precision > int(float64(mantissaBits(float)-1)*math.Log10(2))
}

// isSmall reports whether a node is a constant in the range where a float holds every integer, so that no integer
// is rounded to it or past it.
func isSmall(n node, float *schema.Type) bool {
	value, isNumber := n.uncast().at("value")["value"].(float64)
	return n.uncast().is("BOUND_CONSTANT") && isNumber && math.Abs(value) < wholeLimit(float)
}

var wholeNumber = base.LazyRegexp(`^[-' ]*(\d{1,38})([^\d.eE_]|$)`)

// checkWhole refuses an integer constant that a float type cannot hold.
func (a *audit) checkWhole(constant node, float *schema.Type) {
	if at := constant.offset(); at >= 0 && at < len(a.sql) {
		if digits := wholeNumber().FindStringSubmatch(a.sql[at:]); digits != nil && !fitsFloat([]byte(digits[1]), nil, float) {
			a.refuse(constant, fmt.Errorf("%s would be rounded to be matched with a %s; if that is meant, CAST it to %s", digits[1], float, typeText(float)))
		}
	}
}

// insertion is SQL that is put into a query.
type insertion struct {
	offset int
	text   string
}

// addChecks wraps a check around each operand that appears in the query's text, so that the query fails only on a
// value that is really compared and would change. It returns the coercions that could not be wrapped. If DuckDB does
// not confirm that the checks are in the right places, the query stays as it was and all coercions are returned.
func (q *query) addChecks(ctx context.Context, all []coercion) (left []coercion, err error) {
	operands := make([]sqltext.Operand, len(all))
	for i, c := range all {
		operands[i] = c.operand
	}
	var insertions []insertion
	numbers := map[[2]int]int{} // the number of each operand's check
	for i, at := range sqltext.Extents(q.sql, operands) {
		c := all[i]
		if number, isAdded := numbers[at]; isAdded { // DuckDB makes two comparisons of a BETWEEN, which share its middle
			if q.checks[number].rounding != c.rounding {
				q.checks[number].rounding = big.Exact
			}
			continue
		} else if at[0] == at[1] {
			left = append(left, c)
			continue
		}
		if c.what = fmt.Sprintf("%.60s", q.sql[at[0]:at[1]]); c.cast.at("child").is("BOUND_REF") && !strings.Contains(c.what, "(") {
			c.what = fmt.Sprintf("column %q", cmp.Or(c.cast.at("child").text("alias"), c.what))
		}
		before, after := c.around(len(q.checks))
		insertions = append(insertions, insertion{at[0], before}, insertion{at[1], after})
		numbers[at], q.checks = len(q.checks), append(q.checks, c.check)
	}
	if insertions == nil {
		return all, nil
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return a.offset - b.offset })
	var sql strings.Builder
	done := 0
	for _, in := range insertions {
		sql.WriteString(q.sql[done:in.offset] + in.text)
		done = in.offset
	}
	checked := &query{engine: q.engine, sql: sql.String() + q.sql[done:]}
	defer checked.Close()
	err = q.interruptibly(ctx, checked.prepare)
	if _, isFromDuckDB := errors.AsType[*Error](err); isFromDuckDB {
		return all, nil
	} else if err != nil || !slices.EqualFunc(q.columns, checked.columns, func(a, b schema.Field) bool { return sameLayout(&a.Type, &b.Type) }) {
		return all, err // the check of a constant has run already
	}
	found, err := checked.audit(ctx)
	if err != nil || len(found.coercions) != len(left) {
		return all, err
	}
	q.sql, q.insertions, q.statement, checked.statement = checked.sql, insertions, checked.statement, q.statement
	return left, nil
}

// offsetAsGiven maps an offset in the query with its checks back to the original query.
func (q *query) offsetAsGiven(offset int) int {
	for _, in := range q.insertions {
		if offset > in.offset {
			offset = max(in.offset, offset-len(in.text))
		}
	}
	return offset
}
