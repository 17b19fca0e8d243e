package textio

import (
	"bytes"
	"fmt"
	"slices"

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
	cells, index := slices.Repeat([]int{-1}, len(table.Fields)), table.Index()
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
	records.KeepsEmpty, records.Classify = f.Options.Rules.NamesNull(nil), f.classification // --null may list the empty text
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
	nested, summary := jsonShredder{rows: rows, lookups: fieldLookups{}}, &rows.summary
	var given []int
	for column, i := range rows.columns.cellOf {
		if i >= 0 && !rows.isUnused(column) {
			given = append(given, column)
		}
	}
	records, err := f.eachRecord(b, func(cells []delimited.Cell, size int) (err error) {
		rows.startRow()
		if len(rows.columns.spare) > 0 {
			if err := f.checkSpare(&rows.columns, cells, &summary.index); err != nil {
				return &ColumnsError{Row: rows.row(), Err: err}
			}
		}
		for _, column := range given {
			rows.startColumn(column)
			switch n, i := &rows.Layout.Columns[column], rows.columns.cellOf[column]; {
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

// csvColumns maps a header's columns to a table's.
type csvColumns struct {
	cellOf []int // the cell for each column of the table, or -1 if the file lacks it
	// spare lists the unnamed columns that the table lacks. Reading fails if one of them holds data.
	spare []delimited.Unnamed
	index int // the cell of the spare column that may be a row counter, or -1
}

// matchColumns maps the header's columns to the table's, and decides what happens to the unnamed ones.
func (f *File) matchColumns(dest Destination) (c csvColumns, err error) {
	names, table := slices.Clone(f.header.Names), dest.Layout.Schema.Index()
	c.index = -1
	for _, u := range f.header.Unnamed {
		name, use := names[u.Cell], KeepIndex
		if u.IsIndex && dest.IndexUse != nil {
			use = dest.IndexUse(name)
		}
		switch {
		case use == IgnoreIndex:
			names[u.Cell] = ""
		case table.Find(name) < 0:
			if names[u.Cell], c.spare = "", append(c.spare, u); u.IsOnlyIndex {
				c.index = u.Cell
			}
		case use == KeepIndexUnlessCounter && u.IsOnlyIndex && f.mayCountRows(u):
			names[u.Cell] = ""
			f.notice("%s", IndexDroppedNotice)
		case u.IsIndex:
			f.notice("%s", IndexKeptNotice(name))
		default:
			f.notice("has no name for column %d, which is read as %q", u.Cell+1, name)
		}
	}
	c.cellOf, err = matchHeader(names, dest)
	return c, err
}
