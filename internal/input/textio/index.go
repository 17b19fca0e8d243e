package textio

import "fmt"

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
