//go:build cgo

package duck

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// hazards are the ways in which a query goes wrong if its tables hold certain values. Scans watch for those values.
type hazards struct {
	// cutsNanos means that the query casts a timestamp or a time from nanoseconds to microseconds.
	cutsNanos bool
	// needsNanos means that cutting off nanoseconds could change more than the last digits of the result, such as which rows match.
	needsNanos bool
	watches    []watch
}

// watch is a check that a scan runs on every value of a column.
type watch struct {
	check
	table  *Table // nil for all columns of the check's kind
	column int
}

func errNeedsNanos(column string) error {
	return fmt.Errorf("column %[1]q holds nanoseconds, which SQL would cut off in this statement, so it might take the wrong rows; "+
		"for a timestamp, compare the bare column with bare strings in UTC, or if microseconds will do, use date_trunc('microsecond', %[1]q)", column)
}

// lose records that a value of a column has lost nanoseconds, and fails if the query needs them.
func (f *filler) lose(column *string) error {
	if f.table.LostDigits.Store(column); f.hazards.needsNanos {
		return errNeedsNanos(*column)
	}
	return nil
}

// watch looks for the hazards in the values of a leaf.
func (f *filler) watch(n *batch.Node) error {
	c, t, column := &f.columns[n.First], &n.Field.Type, f.columnOf(n)
	for i := 0; f.hazards.cutsNanos && t.Unit == schema.Nano && i < c.Values(); i++ {
		if batch.Int(c.Value(i))%nanosPerMicro != 0 {
			return f.lose(column)
		}
	}
	var text []byte
	for _, w := range f.hazards.watches {
		isIt := w.table == f.table && w.table.Layout.Schema.Fields[w.column].Name == *column
		if !isIt && (w.table != nil || w.from.Kind != t.Kind) {
			continue
		}
		if w.what = fmt.Sprintf("column %q", *column); !isIt {
			w.from = *t
		}
		for i := range c.Values() {
			text = scalar.Format(text[:0], t, c.Value(i))
			if err := w.run(text); err != nil {
				return err
			}
		}
	}
	return nil
}

// provenance is where the values in an operator's column come from: a table's column, or a constant. The zero value means unknown.
type provenance struct {
	table    *Table
	column   int
	constant node
}

// watchProvenance handles an operand that cannot be wrapped in a check, such as a column of USING, by checking its values where they come
// from. Text of unknown provenance is refused, as when it is computed, read by DuckDB from Parquet or copied from a MERGE's source.
func (a *audit) watchProvenance(c coercion) {
	for _, o := range a.provenanceOf(c.cast.at("child"), a.columnsOf(c.input)) {
		switch text, isText := o.constant.literal(); {
		case o.table != nil:
			a.watches = append(a.watches, watch{c.check, o.table, o.column})
		case isText:
			a.refuse(o.constant, checkLiteral(text, &c.to, false))
		case o.constant != nil && c.to.Kind.IsFloat():
			a.checkWhole(o.constant, &c.to)
		case o.constant != nil:
		case c.from.Kind == schema.String:
			a.refuse(c.cast, fmt.Errorf("text is compared with %s here, and may be rounded or reinterpreted, as '007' and '7.4' are to 7; "+
				"%s; a join may also have ON in the place of USING", c.to, textAdvice(&c.to)))
		default:
			a.watches = append(a.watches, watch{check: c.check})
		}
	}
}

// provenanceOf returns all the places that an expression's values may come from, given the provenance of its input columns.
func (a *audit) provenanceOf(n node, columns [][]provenance) []provenance {
	for n.is("BOUND_CAST") && n.at("child").typeID() == n.typeID() {
		n = n.at("child")
	}
	if n.text("type") == "OPERATOR_COALESCE" {
		var all []provenance
		for _, child := range n.list("children") {
			all = append(all, a.provenanceOf(nodeOf(child), columns)...)
		}
		return all
	}
	if index, _ := n["index"].(float64); n.is("BOUND_REF") && int(index) < len(columns) {
		return columns[int(index)]
	} else if n.is("BOUND_CONSTANT") || n.uncast().at("value")["is_null"] == true {
		return []provenance{{constant: n.uncast()}}
	}
	return []provenance{{}}
}

// columnsOf returns the provenance of each column of an operator, or nil if the operator is not understood.
func (a *audit) columnsOf(operator node) (columns [][]provenance) {
	var inputs [][][]provenance
	for _, child := range operator.list("children") {
		inputs = append(inputs, a.columnsOf(nodeOf(child)))
	}
	switch operator.text("type") {
	case "LOGICAL_GET":
		return a.scannedColumns(operator)
	case "LOGICAL_PROJECTION", "LOGICAL_AGGREGATE_AND_GROUP_BY":
		for _, n := range slices.Concat(operator.list("groups"), operator.list("expressions"), operator.list("grouping_functions")) {
			columns = append(columns, a.provenanceOf(nodeOf(n), inputs[0]))
		}
	case "LOGICAL_EXPRESSION_GET":
		for _, row := range operator.list("expressions") {
			values, _ := row.([]any)
			columns = append(columns, make([][]provenance, len(values)-len(columns))...)
			for i, value := range values {
				columns[i] = append(columns[i], a.provenanceOf(nodeOf(value), nil)...)
			}
		}
	case "LOGICAL_FILTER", "LOGICAL_ORDER_BY", "LOGICAL_LIMIT", "LOGICAL_DISTINCT":
		return inputs[0]
	case "LOGICAL_MATERIALIZED_CTE":
		return inputs[1]
	case "LOGICAL_CTE_REF":
		return a.columnsOf(a.ctes[operator["cte_index"]])
	case "LOGICAL_COMPARISON_JOIN", "LOGICAL_ANY_JOIN", "LOGICAL_CROSS_PRODUCT":
		isWhole := slices.Contains([]string{"", "INNER", "LEFT", "RIGHT", "FULL", "OUTER"}, operator.text("join_type"))
		if isWhole && inputs[0] != nil && inputs[1] != nil {
			return slices.Concat(inputs...)
		}
	}
	return columns
}

func (a *audit) scannedColumns(scan node) (columns [][]provenance) {
	for _, column := range scan.list("column_indexes") {
		var o provenance
		if index, _ := nodeOf(column)["index"].(float64); scan.text("name") == rowsFunction && index >= 1 && index <= float64(len(scan.list("names"))) {
			number, _ := nodeOf(scan.list("parameters")[0])["value"].(float64)
			o = provenance{table: a.tables[int(number)], column: int(index) - 1}
		}
		columns = append(columns, []provenance{o})
	}
	return columns
}
