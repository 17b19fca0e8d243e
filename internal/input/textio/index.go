package textio

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// IndexDroppedNotice is the notice of row numbers. It reads on from the file's name.
const IndexDroppedNotice = "has an index with no name that looks like row numbers, and it is left out; to keep it, name it"

// IndexKeptNotice is the notice of an index that becomes a column.
func IndexKeptNotice(column string) string {
	return fmt.Sprintf("has an index with no name, which is read as the column %q", column)
}

// IndexError explains why an index cannot be left out, before the error of the column that the table lacks. value may be empty.
func IndexError(value string, unknown error) error {
	if value != "" {
		value = fmt.Sprintf(", such as %.40q", value)
	}
	return fmt.Errorf("its index has no name but holds data%s (to do without it, "+
		"write the file with index=False, or in R row.names=FALSE), and %w", value, unknown)
}

// IndexUse is what a write wants of an index for which the table has a column.
type IndexUse uint8

// The uses.
const (
	KeepIndex              IndexUse = iota // it fills the column, whatever it holds
	KeepIndexUnlessCounter                 // a counter would replace stored values, or does not suit the column
	IgnoreIndex                            // the input only tells which rows are meant
)

// dropUnnamed takes out of a survey the unnamed columns that are empty or count the rows, unless they are known.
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

// csvColumns is how a header's columns go into a table.
type csvColumns struct {
	cellOf []int // by column of the table; -1 if the file lacks it
	// spare holds the unnamed columns that the table lacks. Each must turn out to hold no data.
	spare []delimited.Unnamed
	index int // the cell of the spare one that may count the rows, or -1
}

// matchColumns gives each of the header's columns its place.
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

// mayCountRows reports that a column is a row counter, or that the file has not all arrived.
func (f *File) mayCountRows(u delimited.Unnamed) bool {
	if f.Bytes == nil {
		return true
	}
	p, err := f.infer(schema.Schema{}, nil, -1)
	return err == nil && p.root.byName[f.header.Names[u.Cell]] == nil
}

// checkSpare adds a row to the tally of the index, and refuses a value that would be lost.
func (f *File) checkSpare(c *csvColumns, cells []delimited.Cell, index *spelling.IndexStats) error {
	for _, u := range c.spare {
		text := spelling.Trim(cells[u.Cell].Text)
		if u.Cell == c.index {
			if index.AddText(text); !index.HasOther() {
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

// checkIndex judges the whole of an index that the table lacks.
func (f *File) checkIndex(r *readState, index *spelling.IndexStats) error {
	if index.IsEmpty() {
		return nil
	}
	if r.VerifySample != nil && !index.IsCounter() { // the start of the file had passed for a counter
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
