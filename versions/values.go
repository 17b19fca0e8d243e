package versions

import (
	"context"
	"iter"

	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
)

// Values returns an input with a row for each element, which is a struct, a map with string keys, or a pointer to one.
// The package's overview says how Go types stand for column types.
//
// A column for which a row has no field or key is null, but in an upsert it keeps its stored value.
// A nil is a null. Create takes the table's columns from the struct, or from the keys and values of the maps.
func Values[Row any](rows []Row) Input {
	return Stream(func(yield func(Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	})
}

// Stream is Values for rows that come one by one, such as those of [Scan]. An error from the iterator fails the write.
// A write runs the iterator at most once, and keeps the rows in a temporary file. Except in a purge, the table's
// write lock is not held meanwhile. The iterator may reuse the memory of a row that it has yielded.
func Stream[Row any](rows iter.Seq2[Row, error]) Input {
	return Input{Path: "(Go values)", values: govalue.NewRows(rows)}
}

// ScanOptions are the options of [Scan].
type ScanOptions struct {
	// Columns names the columns to read. By default those are the fields of the struct, or for a map, all columns.
	Columns []string
	// Where keeps only the rows that pass. It may test columns that are not read.
	Where Filter
}

// Scan yields rows as structs, as maps with string keys, or as pointers to either. The package's
// overview says how Go types stand for column types. A value that does not fit its Go type, such as a
// null in a string, is an error that names the column. The iterator ends after an error.
//
// Scan reads only the columns that it needs, and skips the files and row groups that cannot pass the
// filter. If the filter gives values for the whole key, the key index finds the rows. Scan verifies what it
// reads, and holds one row group in memory. Each row is the caller's to keep.
func Scan[Row any](ctx context.Context, rows *Rows, options ScanOptions) iter.Seq2[Row, error] {
	return read.Values[Row](ctx, write.Indexed(rows.rows), options.Columns, options.Where.condition)
}

// Filter is a condition on the columns of a row. The zero Filter passes every row.
//
// As in SQL, a null passes neither a comparison nor its negation, and NaN is above every other float.
// Strings compare by their bytes. A value need not fit an integer, decimal or time column to be compared with it.
// Nested and json columns can only be tested with [IsNull].
type Filter struct{ condition view.Condition }

func compare(column string, passes view.Outcomes, values ...any) Filter {
	return Filter{view.Condition{Column: column, Values: values, Passes: passes}}
}

// Eq passes the rows in which a column equals a value.
func Eq(column string, value any) Filter { return compare(column, view.Equal, value) }

// Ne passes the rows in which a column differs from a value.
func Ne(column string, value any) Filter { return Not(Eq(column, value)) }

// Lt passes the rows in which a column is less than a value.
func Lt(column string, value any) Filter { return compare(column, view.Less, value) }

// Le passes the rows in which a column is at most a value.
func Le(column string, value any) Filter { return Not(Gt(column, value)) }

// Gt passes the rows in which a column is greater than a value.
func Gt(column string, value any) Filter { return compare(column, view.Greater, value) }

// Ge passes the rows in which a column is at least a value.
func Ge(column string, value any) Filter { return Not(Lt(column, value)) }

// In passes the rows in which a column equals one of some values.
func In[Value any](column string, values ...Value) Filter {
	boxed := make([]any, len(values))
	for i, value := range values {
		boxed[i] = value
	}
	return compare(column, view.Equal, boxed...)
}

// IsNull passes the rows in which a column is null.
func IsNull(column string) Filter { return compare(column, view.Null) }

// Not passes the rows for which a filter is false.
func Not(filter Filter) Filter { return Filter{filter.condition.Not()} }

// And passes the rows that pass all the filters.
func And(filters ...Filter) (all Filter) {
	for _, filter := range filters {
		all.condition.Terms = append(all.condition.Terms, filter.condition)
	}
	return all
}

// Or passes the rows that pass any of the filters.
func Or(filters ...Filter) Filter {
	either := And(filters...)
	either.condition.IsOr = true
	return either
}
