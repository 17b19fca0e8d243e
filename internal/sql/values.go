package sql

import (
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// insertValues runs rows together only where they look alike, since DuckDB finds one type for each column of VALUES, and rounds to it.
func (in *inserter) insertValues() error {
	const cellsAtOnce = 10_000 // DuckDB takes kilobytes for each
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

// cells returns the SQL for a row's, and adds their signatures to those of the rows before.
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
