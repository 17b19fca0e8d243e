package textio

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// IndexDroppedNotice is the notice for an index of row numbers. It continues a sentence that starts with the file's name.
const IndexDroppedNotice = "has an index with no name that looks like row numbers, and it is left out; to keep it, name it"

// IndexKeptNotice returns the notice for an index that becomes a column.
func IndexKeptNotice(column string) string {
	return fmt.Sprintf("has an index with no name, which is read as the column %q", column)
}

// IndexError explains why an index cannot be left out. unknown is the error for the column that the table lacks. value may be empty.
func IndexError(value string, unknown error) error {
	if value != "" {
		value = fmt.Sprintf(", such as %.40q", value)
	}
	return fmt.Errorf("its index has no name but holds data%s (to do without it, "+
		"write the file with index=False, or in R row.names=FALSE), and %w", value, unknown)
}

// IndexUse says what a write does with an unnamed index for which the table has a column.
//
// A row counter fills that column if the column is a key or is not null, or if it is an integer and the write is
// not an upsert. pandas' default range in Parquet fills it only for create --schema.
type IndexUse uint8

// The values of IndexUse.
const (
	KeepIndex              IndexUse = iota // the index fills the column, whatever it holds
	KeepIndexUnlessCounter                 // a counter would replace stored values, or does not suit the column
	IgnoreIndex                            // the input only identifies rows, as for a delete
)

// dropUnnamed removes from a profile the unnamed columns that are empty or only count the rows, unless the table has them.
func (f *File) dropUnnamed(root *field, indexStats []spelling.IndexStats) {
	for i, u := range f.header.Unnamed {
		name := f.header.Names[u.Cell]
		if column := root.byName[name]; column.known == nil && (indexStats[i].IsEmpty() || u.IsOnlyIndex && indexStats[i].IsCounter()) {
			root.members = slices.DeleteFunc(root.members, func(m *field) bool { return m == column })
			delete(root.byName, name)
			delete(root.byName, schema.Fold(name))
		}
	}
}

// mayCountRows reports whether a column is a row counter. It assumes so while the file is still being written.
func (f *File) mayCountRows(u delimited.Unnamed) bool {
	if f.Bytes == nil {
		return true
	}
	p, err := f.infer(schema.Schema{}, nil, nil)
	return err == nil && p.root.byName[f.header.Names[u.Cell]] == nil
}

// checkSpare adds a row to the index statistics, and refuses a value in a spare column that would be lost.
func (f *File) checkSpare(c *csvColumns, cells []delimited.Cell, index *spelling.IndexStats) error {
	for _, u := range c.spare {
		text := spelling.Trim(cells[u.Cell].Text)
		if u.Cell == c.index {
			if index.AddText(text); !index.HasOther {
				continue
			}
		}
		if len(text) > 0 {
			return f.lostColumn(u, string(text))
		}
	}
	return nil
}

func (f *File) lostColumn(u delimited.Unnamed, value string) error {
	unknown := convert.UnknownColumn(f.header.Names[u.Cell])
	if u.IsIndex {
		return IndexError(value, unknown)
	}
	return fmt.Errorf("column %d has no name but holds %.40q, and %w", u.Cell+1, value, unknown)
}

// checkIndex runs after the last row. It refuses an index that the table lacks, unless that held only row numbers.
func (f *File) checkIndex(r *readState, index *spelling.IndexStats) error {
	if index.IsEmpty() {
		return nil
	}
	if r.VerifySample != nil && !index.IsCounter() { // the sample looked like a row counter, but the whole index is not one
		if _, err := r.columnFormats(); err != nil {
			return err
		}
	}
	if !index.MayBeRowNumbers() {
		return &ColumnsError{Err: f.lostColumn(delimited.Unnamed{Cell: r.columns.index, IsIndex: true}, index.Example())}
	}
	f.notice("%s", IndexDroppedNotice)
	return nil
}
