package textio

import (
	"bytes"
	"fmt"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
)

type csvCutter struct{ *delimited.Dialect }

func (c csvCutter) cut(text []byte, isLast bool) (int, error) {
	if isLast {
		return len(text), nil
	}
	return c.Cut(text), nil
}

func (c csvCutter) diagnose(text []byte) error {
	if !bytes.ContainsAny(text[:len(text)-1], "\r\n") {
		return nil
	}
	return fmt.Errorf("within the limit of %d MiB for a record, %w", maxRecordBytes>>20, delimited.ErrUnclosed)
}

// matchHeader returns the index of the cell for each column of the table, or -1 if the file lacks the column.
func matchHeader(names []string, dest Destination) ([]int, error) {
	table := dest.Layout.Schema
	cells, index := make([]int, len(table.Fields)), table.Index()
	for column := range cells {
		cells[column] = -1
	}
	for i, name := range names {
		if column := index.Find(name); column >= 0 {
			cells[column] = i
		} else if name != "" {
			return nil, convert.UnknownColumn(name)
		}
	}
	for column, f := range table.Fields {
		if _, hasDefault := dest.Defaults[column]; cells[column] < 0 && f.Required && !hasDefault && len(names) > 0 {
			return nil, convert.MissingColumn(f.Name)
		}
	}
	return cells, nil
}

func (f *File) eachRecord(b *block, visit func(cells []delimited.Cell, size int) error) (*delimited.Rows, error) {
	records := f.header.Rows(b.text, b.firstLine)
	records.KeepsEmpty, records.Classify = f.Options.rules.KeepsEmptyRows(), f.classification
	for {
		cells, err := records.Next()
		if cells == nil {
			return records, err
		}
		if err := visit(cells, records.Size()); err != nil {
			return records, err
		}
	}
}

func (f *File) parseCSV(b *block, rows *rowBuilder) error {
	nested, summary := jsonShredder{rows: rows}, &rows.summary
	records, err := f.eachRecord(b, func(cells []delimited.Cell, size int) (err error) {
		rows.startRow()
		if len(rows.columns.spare) > 0 {
			if err := f.checkSpare(&rows.columns, cells, &summary.index); err != nil {
				return &ColumnsError{Row: rows.row(), Err: err}
			}
		}
		for column, i := range rows.columns.cellOf {
			switch n := &rows.Layout.Columns[column]; {
			case rows.isUnused(column):
			case i < 0:
				err = rows.absent(column)
			case n.Children == nil:
				text := rows.rules.Unescape(cells[i].Text, cells[i].Syntax)
				summary.sawEscape = summary.sawEscape || len(text) < len(cells[i].Text)
				err = rows.scalar(n, 0, text, cells[i].Syntax)
			case rows.rules.IsNull(spelling.Trim(cells[i].Text)):
				err = rows.null(n, 0)
			default:
				err = nested.cell(n, cells[i].Text)
			}
			if err != nil {
				return err
			}
		}
		return rows.endRow(size)
	})
	summary.dropped, summary.lastIsAmbiguous = records.Dropped, records.LastIsAmbiguous
	return err
}
