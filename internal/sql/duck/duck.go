// Package duck runs queries on an embedded DuckDB. No other package uses DuckDB.
//
// DuckDB holds no table. A table function pulls the columns that a query needs from a view.Relation, through the
// same code that serves the mount, so deletion vectors and older schemas have one reader. Results stream back as
// batches, so memory grows with neither the table nor the result. That is why the package uses DuckDB's C bindings
// and not its database/sql driver, which holds a whole result in memory and passes values one at a time.
//
// Values cross over exactly or not at all, except for the nanoseconds that Table.LostDigits reports. A query fails if
// DuckDB would round or reinterpret a value in a comparison without an explicit cast. No extension is ever downloaded.
//
// An Engine and its queries must be used from one goroutine. Without cgo, Open fails.
package duck

import (
	"context"
	"sync/atomic"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Engine is an in-memory DuckDB database. The caller must close it.
type Engine interface {
	// Register makes a table available until Reset, and returns the SQL expression that reads it.
	Register(*Table) string
	Reset()
	// CutNanoseconds makes all queries until Reset see zoned timestamps in microseconds.
	CutNanoseconds()
	// Exec runs statements that give no rows.
	Exec(ctx context.Context, sql string) error
	// Prepare binds a query and audits its casts. The caller must close the query.
	Prepare(ctx context.Context, sql string) (Query, error)
	Close()
}

// Query is a prepared query.
type Query interface {
	// Columns returns the result's columns, in the nearest types that a table can store. Names may repeat, and a
	// struct's fields may be unnamed.
	Columns() []schema.Field
	// TableColumns is Columns for a new table: a field that has the type of a bare NULL becomes an untyped string.
	TableColumns(ctx context.Context) ([]schema.Field, error)
	// ReadBack returns SQL for each column of a Table that holds a copy of the result, which gives the values and the
	// type that this query has. The SQL is empty for a column that no Table holds exactly, such as text with a collation.
	ReadBack(ctx context.Context) ([]string, error)
	// AddPruningQuery gives a simple query that reads at least the rows which this query needs from a table. Its filters prune
	// the scan if DuckDB cannot describe this query's plan, as when it is very long. An invalid pruning query is ignored.
	AddPruningQuery(sql string)
	// Run calls visit with each batch, which is valid only during the call. DuckDB casts any column whose type in as differs from Columns.
	Run(ctx context.Context, as *batch.Layout, visit func(*batch.Batch) error) error
	Close()
}

// Table is a set of rows for queries to read: stored rows, or the rows of a file.
type Table struct {
	Layout *batch.Layout
	Rows   view.Relation
	// Feed, if set, replaces Rows. Each scan calls it on a goroutine of its own. A batch must stay valid while visit
	// runs, and may leave the unused columns empty.
	Feed func(ctx context.Context, unused []bool, visit func(*batch.Batch) error) error
	// Found, if set, restricts the scans of Rows. It may change between the runs of a query.
	Found *view.Found
	// Estimate is about how many rows a scan gives. If it is 0, that is all of Rows.
	Estimate int64
	// RowIDColumn names an extra first column. It holds each row's view.RowID if HasRowIDs is set, and otherwise 0. A
	// query that needs no column reads only this column, which costs nothing.
	RowIDColumn string
	HasRowIDs   bool
	// Progress, if set, receives the number of rows in each batch that is read. It may be called on any goroutine.
	Progress func(rows int64)
	// OnBind, if set, is called whenever DuckDB finds that a query refers to the table.
	OnBind func()

	// LostDigits names a column whose nanoseconds were cut off in a query where only the last digits of the result depend on them.
	LostDigits atomic.Pointer[string]

	filters []view.Filter // of the running query; a row that it needs passes them all
}

// Error is an error that DuckDB, or the audit of a query, has reported.
type Error struct {
	Message string
	Offset  int // of a byte in the SQL, or -1
	// MissingTable is the name of the table that was not found, if that is the error.
	MissingTable string
}

func (e *Error) Error() string { return e.Message }

// QueryType returns the type that a query sees, and returns, for a column of a stored type.
func QueryType(t schema.Type) schema.Type {
	seen := schema.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale, Unit: min(t.Unit, 1) * schema.Micro}
	switch {
	case t.Kind == schema.Float16:
		seen.Kind = schema.Float32
	case t.Zone != "":
		seen.Zone = "UTC"
	case t.Unit == schema.Nano && t.Kind != schema.Duration:
		seen.Unit = schema.Nano
	}
	for i, f := range t.Fields {
		seen.Fields = append(seen.Fields, schema.Field{Name: f.Name, Type: QueryType(f.Type), Required: t.Kind == schema.Map && i == 0})
	}
	return seen
}
