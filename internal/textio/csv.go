package textio

import (
	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/schema"
)

func readCSV(r *csvReader, rows *rowBuilder) error {
	header, err := r.header()
	if err != nil || header == nil {
		return err
	}
	cells, err := matchHeader(header, rows)
	if err != nil {
		return &ColumnsError{Err: err}
	}
	nested := newJSONShredder(rows)
	for {
		if err := r.next(); err != nil {
			return ignoreEOF(err)
		}
		for column, i := range cells {
			n := &rows.table.Columns[column]
			switch {
			case i < 0:
				err = rows.absent(column)
			case len(r.cell(i)) == 0 && (!r.cells[i].quoted || !holdsEmptyText(n)):
				err = rows.null(n, 0)
			case n.Field.Type.Kind.IsNested():
				err = nested.cell(n, r.cell(i))
			default:
				err = rows.scalar(n, 0, r.cell(i))
			}
			if err != nil {
				return err
			}
		}
		if err := rows.endRow(len(r.text)); err != nil {
			return err
		}
	}
}

func holdsEmptyText(n *batch.Node) bool {
	return n.Field.Type.Kind == schema.String || n.Field.Type.Kind == schema.Binary
}

// matchHeader returns, for each column of the table, its cell or -1.
func matchHeader(header []schema.Field, rows *rowBuilder) ([]int, error) {
	table := rows.table.Schema
	cells := make([]int, len(table.Fields))
	for column := range cells {
		cells[column] = -1
	}
	for i, f := range header {
		column := table.Find(f.Name)
		if column < 0 {
			return nil, convert.UnknownColumn(f.Name)
		}
		cells[column] = i
	}
	for column, f := range table.Fields {
		if _, hasDefault := rows.defaults[column]; cells[column] < 0 && f.Required && !hasDefault {
			return nil, convert.MissingColumn(f.Name)
		}
	}
	return cells, nil
}
