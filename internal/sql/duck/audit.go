//go:build cgo

package duck

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// node is an object in the JSON of a plan that is bound but not yet optimized. Such a plan still shows every cast that DuckDB has added.
type node map[string]any

func nodeOf(value any) node { n, _ := value.(map[string]any); return n }

func (n node) at(key string) node     { return nodeOf(n[key]) }
func (n node) text(key string) string { text, _ := n[key].(string); return text }
func (n node) list(key string) []any  { list, _ := n[key].([]any); return list }
func (n node) is(class string) bool   { return n.text("expression_class") == class }
func (n node) typeID() string         { return n.logicalType().text("id") }
func (n node) isExactInstant() bool {
	return n.logicalType().at("type_info").text("alias") == exactInstant
}
func (n node) literal() (string, bool) {
	return n.at("value").text("value"), n.is("BOUND_CONSTANT") && n.typeID() == "VARCHAR"
}

func (n node) logicalType() node {
	if n.is("BOUND_CONSTANT") {
		return n.at("value").at("type")
	}
	return n.at("return_type")
}

// offset returns where an expression is in the SQL, or -1.
func (n node) offset() int {
	if offset, isKnown := n["query_location"].(float64); isKnown && offset < 1<<32 {
		return int(offset)
	}
	return -1
}

// uncast returns what is inside all the casts of an expression.
func (n node) uncast() node {
	for n.is("BOUND_CAST") {
		n = n.at("child")
	}
	return n
}

// scalarType returns the stored type for a scalar type in a plan, or the zero type.
func scalarType(logical node) schema.Type {
	switch id, info := strings.Replace(logical.text("id"), " WITH TIME ZONE", "TZ", 1), logical.at("type_info"); id {
	case "DECIMAL":
		width, _ := info["width"].(float64)
		scale, _ := info["scale"].(float64)
		return schema.Type{Kind: schema.Decimal, Precision: int(width), Scale: int(scale)}
	case "HUGEINT":
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision}
	default:
		if i := slices.IndexFunc(plainTypes, func(p plainType) bool { return p.name == id }); i >= 0 {
			return plainTypes[i].Type
		}
	}
	return schema.Type{}
}

// audit finds the places where a query would round or reinterpret a value without an explicit cast. A literal is checked
// during the audit. A column can only be checked as its values pass, so the audit records a coercion or a hazard for it.
type audit struct {
	hazards
	sql    string
	tables []*Table
	err    error
	// hasExact means that the query uses an exactInstant. misusesExact means that it treats such a value as a wall-clock time, as DuckDB does.
	hasExact, misusesExact bool
	// takesCut and keepsCut say whether the current operator may receive, and whether it passes on, values whose nanoseconds were cut off.
	takesCut, keepsCut bool

	coercions []coercion
	inputs    []any        // the children of the current operator
	ctes      map[any]node // by table index
}

// use describes how the value of an expression is used, which decides whether losing its nanoseconds matters.
type use int

const (
	decides use = iota // the choice of rows may depend on all its digits
	passes             // the value is only passed on, as to a column of the result
	floors             // cutting the value to the microsecond changes nothing
	bounds             // the value is a string that ends a range, and cutting it to its type's precision changes nothing
)

// These lists group DuckDB's functions by what they do with a time: round it down, shift it, or return one of their arguments.
var (
	flooring = strings.Fields("date_trunc datetrunc date_part datepart time_bucket strftime year quarter month monthname week weekofyear yearweek " +
		"day dayname dayofmonth dayofweek dayofyear weekday isodow isoyear last_day hour minute second millisecond microsecond epoch epoch_ms epoch_us " +
		"date_diff datediff to_microseconds")
	shifting = strings.Fields("+ - timezone sum avg list_value normalized_interval")
	choosing = strings.Fields("min max first last any_value arg_min arg_max count least greatest struct_pack struct_extract")
)

var explicitCast = base.LazyRegexp(`(?i)^(::|(try_)?cast\s*\()`)

func (a *audit) isExplicit(cast node) bool {
	at := cast.offset()
	return at >= 0 && at < len(a.sql) && at != cast.at("child").offset() && explicitCast().MatchString(a.sql[at:])
}

func (a *audit) refuse(at node, err error) {
	if err != nil && a.err == nil {
		a.err = &Error{Message: err.Error(), Offset: at.offset()}
	}
}

// walk audits any part of an operator's JSON.
func (a *audit) walk(value any, u use) {
	if list, isList := value.([]any); isList {
		for _, item := range list {
			a.walk(item, u)
		}
	}
	n := nodeOf(value)
	if n == nil {
		return
	}
	if comparison := cmp.Or(n.text("comparison"), n.text("type")); strings.HasPrefix(comparison, "COMPARE_") {
		a.compare(n, comparison)
		return
	}
	a.walkParts(n, a.visit(n, u), "return_type", "value")
}

func (a *audit) walkParts(n node, u use, except ...string) {
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if !slices.Contains(except, key) {
			a.walk(n[key], u)
		}
	}
}

// operator audits an operator and its children. It reports whether the operator's rows may hold values whose
// nanoseconds were cut off. They do not after a projection or an aggregate that keeps only the day, for example.
func (a *audit) operator(n node) (givesCut bool) {
	children := n.list("children")
	takesCut := len(children) == 0
	for _, child := range children {
		takesCut = a.operator(nodeOf(child)) || takesCut
	}
	if n.text("type") == "LOGICAL_MATERIALIZED_CTE" {
		a.ctes[n["table_index"]] = nodeOf(children[0])
	}
	a.takesCut, a.keepsCut, a.inputs = takesCut, false, children
	a.walkParts(n, a.visit(n, decides), "children")
	if kind := n.text("type"); kind == "LOGICAL_PROJECTION" || kind == "LOGICAL_AGGREGATE_AND_GROUP_BY" {
		return a.keepsCut
	}
	return takesCut
}

// visit checks a node other than a comparison, and returns how the node uses its operands.
func (a *audit) visit(n node, u use) use {
	a.hasExact = a.hasExact || n.isExactInstant()
	switch kind := n.text("type"); {
	case n.is("BOUND_REF"):
		if a.takesCut && u != floors && isCut(n.logicalType()) {
			a.keepsCut, a.needsNanos = true, a.needsNanos || u == decides
		}
	case n.is("BOUND_CAST"):
		return a.cast(n, u)
	case n.is("BOUND_FUNCTION"), n.is("BOUND_AGGREGATE"):
		return a.call(n, u)
	case kind == "OPERATOR_IS_NULL", kind == "OPERATOR_IS_NOT_NULL":
		return floors
	case kind == "LOGICAL_EXPRESSION_GET":
		a.checkValues(n.list("expressions"))
		return passes
	case kind == "LOGICAL_PROJECTION":
		return passes
	case kind == "LOGICAL_EXCEPT", kind == "LOGICAL_INTERSECT":
		a.needsNanos = true
	case n.is("BOUND_CASE"), kind == "OPERATOR_COALESCE", kind == "":
		return u
	}
	return decides
}

// checkValues refuses a whole number that VALUES would round because another row has a float in the same column.
func (a *audit) checkValues(rows []any) {
	for _, row := range rows {
		values, _ := row.([]any)
		for _, value := range values {
			n := nodeOf(value)
			if to := scalarType(n.logicalType()); to.Kind.IsFloat() && n.at("child").is("BOUND_CONSTANT") && !a.isExplicit(n) {
				a.checkWhole(n.at("child"), &to)
			}
		}
	}
}

// isCut reports whether a DuckDB type, or a type nested in it, may stand for a stored type that has nanoseconds.
func isCut(logical any) bool {
	switch value := logical.(type) {
	case node:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), isCut)
	case map[string]any:
		return isCut(node(value))
	case []any:
		return slices.ContainsFunc(value, isCut)
	}
	return logical == "INTERVAL" || logical == "TIMESTAMP WITH TIME ZONE"
}

func (a *audit) call(n node, u use) use {
	name := n.text("name")
	if !slices.Contains(choosing, name) && name != "epoch_ns" && slices.ContainsFunc(n.list("children"), func(c any) bool { return nodeOf(c).isExactInstant() }) {
		a.misusesExact = true
	}
	switch {
	case slices.Contains(flooring, name), name == "count" && n.text("aggregate_type") != "DISTINCT":
		return floors
	case name == "struct_extract" && !isCut(n.logicalType()):
		return floors
	case n.is("BOUND_AGGREGATE") && slices.Contains([]string{"min", "max", "first", "last", "any_value", "sum", "avg", "median", "list"}, name):
		return passes
	case slices.Contains(shifting, name), slices.Contains(choosing, name):
		return u
	}
	return decides
}

func (a *audit) cast(n node, u use) use {
	child := n.at("child")
	from, to, isExplicit := scalarType(child.logicalType()), scalarType(n.logicalType()), a.isExplicit(n)
	if text, isLiteral := n.uncast().literal(); child.isExactInstant() && !n.isExactInstant() || n.isExactInstant() && isLiteral && !isUTCNanos(text) {
		a.misusesExact = true
	}
	// DuckDB has no cast from the type to its alias.
	a.misusesExact = a.misusesExact || n.isExactInstant() && from.Unit == schema.Nano && !child.isExactInstant()
	literals := []any{map[string]any(child)}
	if child.text("name") == "list_value" {
		literals, to = child.list("children"), scalarType(n.logicalType().at("type_info").at("child_type"))
	}
	for _, item := range literals {
		if text, isLiteral := nodeOf(item).uncast().literal(); isLiteral && nodeOf(item).typeID() == "VARCHAR" && n["try_cast"] != true {
			if u == bounds {
				text = floorOf(text, &to)
			}
			a.refuse(nodeOf(item), checkLiteral(text, &to, isExplicit))
		}
	}
	switch {
	case to.Kind == schema.Date:
		return floors
	case from.Unit == schema.Nano && to.Unit == schema.Micro && !isExplicit && u != floors:
		a.cutsNanos, a.keepsCut, a.needsNanos = true, true, a.needsNanos || u == decides
	}
	return u
}

// mayCoerce matches a string, a long number or a collation. A query that has none and reads no table needs no audit.
var mayCoerce = base.LazyRegexp(`['$]|\d{8}|(?i:collate)`)

// check audits a prepared query. It prepares the query again if its zoned timestamps can be shown exactly.
func (q *query) check(ctx context.Context) error {
	if len(q.tables) == 0 && !mayCoerce().MatchString(q.sql) {
		return nil
	}
	mayBeExact, err := q.mayBeExact(ctx)
	var found *audit
	if mayBeExact {
		q.showsExact = true
		found, err = q.audit(ctx)
		q.isExact = found.hasExact && !found.misusesExact
	}
	if q.showsExact = q.isExact; err == nil && q.isExact {
		q.columns = nil
		err = q.interruptibly(ctx, q.prepare)
	} else if err == nil {
		found, err = q.audit(ctx)
	}
	if err != nil {
		return err
	} else if found.misusesExact {
		return errors.New("a variable holds nanoseconds with a zone, which can only be compared in UTC or stored; set it to date_trunc('microsecond', ...)")
	}
	if found.err == nil && found.coercions != nil {
		left, err := q.addChecks(ctx, found.coercions)
		if err != nil {
			return err
		}
		for _, c := range left {
			found.watchProvenance(c)
		}
	}
	q.hazards = found.hazards
	return found.err
}

func (q *query) audit(ctx context.Context) (*audit, error) {
	a := &audit{sql: q.sql, tables: q.tables, ctes: map[any]node{}}
	// Long lists are shortened, because a plan's JSON takes some hundred times the memory of its query.
	err := q.evaluateText(ctx, describe(sqltext.ShortenLists(q.sql, signatureOf), "skip_null := true, skip_empty := true"), func(text []byte) {
		var described struct{ Plans []any }
		a.needsNanos = json.Unmarshal(text, &described) != nil || len(described.Plans) == 0
		q.hasCollation = a.needsNanos || bytes.Contains(text, []byte(`"collation":`))
		for _, plan := range described.Plans {
			a.operator(nodeOf(plan))
		}
	})
	return a, err
}
