package sql

import (
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// insertValues inserts rows together only if their cells have the same signatures, since DuckDB picks one type for
// each column of VALUES and rounds all its values to that type.
func (in *inserter) insertValues() error {
	const cellsAtOnce = 10_000 // DuckDB takes kilobytes of memory for each cell
	fractions := in.firstFractions()
	for rest := in.Values; len(rest) > 0; {
		var rows []any
		for signatures := make([]string, len(in.targets)); len(rows) < len(rest) && len(rows)*len(in.targets) < cellsAtOnce; {
			row := rest[len(rows)]
			if len(row.Cells) != len(in.targets) {
				return wrongCount(row.At, len(row.Cells), len(in.targets))
			}
			cells, isAlike := in.cells(row, signatures, fractions)
			if !isAlike {
				break
			}
			rows = append(rows, []any{"(", sqltext.Join(cells), ")"})
		}
		if err := in.insertFrom(rest[0].At, "SELECT * FROM (VALUES ", sqltext.Join(rows), ")"); err != nil {
			return err
		}
		rest = rest[len(rows):]
	}
	return nil
}

// cells returns the SQL for a row's cells, and merges their signatures with those of the earlier rows. isAlike is false if they conflict.
func (in *inserter) cells(row sqltext.Row, signatures []string, fractions []bool) (cells []any, isAlike bool) {
	for i, cell := range row.Cells {
		value, signature := valueOf(cell), cell.Signature()
		column := &in.table.Schema.Fields[in.targets[i].column]
		switch kind := column.Type.Kind; {
		case fractions[i] && fitsDouble(cell):
			value, signature = asDouble(cell), "double"
		case column.Untyped:
		case cell.IsLiteral() && (scalar.IsNumber(kind) || kind == schema.String || kind == schema.JSON): // as text, any mix of these is exact
			value, signature = []any{"CAST(", value, " AS VARCHAR)"}, "text"
		}
		if signature != "" && !slices.Contains([]string{"", signature}, signatures[i]) {
			return nil, false
		} else if cells = append(cells, value); signature != "" {
			signatures[i] = signature
		}
	}
	return cells, true
}

// valueOf returns the SQL for an expression, which is null if it is empty.
func valueOf(value sqltext.Span) any {
	if value.IsEmpty() {
		return "NULL"
	}
	return []any{"(", value, ")"}
}
