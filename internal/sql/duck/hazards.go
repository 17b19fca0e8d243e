//go:build cgo

package duck

import (
	"fmt"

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
