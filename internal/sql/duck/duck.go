// Package duck runs queries on an embedded DuckDB, and is the only package that knows it.
//
// DuckDB holds no table. It pulls the columns that it needs from a view.Relation, and its
// results stream back as batches, so memory follows neither. Values cross over exactly or not at
// all, but for the nanoseconds that Source.LostDigits tells of. A query fails if DuckDB would
// round or reinterpret a value that it compares, and the user has not asked for that. Nothing is downloaded.
//
// An Engine and its queries are for one goroutine. Without cgo, Open fails with ErrAbsent.
package duck

import (
	"context"
	"errors"
	"sync/atomic"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// ErrAbsent is the error of Open in a build without cgo.
var ErrAbsent = errors.New("this build has no SQL, as it was made without cgo; install a C++ compiler, and build again with CGO_ENABLED=1")

// Engine is a database in memory. It ends with Close.
type Engine interface {
	// Register returns the SQL that reads a source, which holds until Reset.
	Register(*Table) string
	Reset()
	// CutNanoseconds makes all queries see timestamps with a zone in microseconds, until Reset.
	CutNanoseconds()
	// Exec runs statements that give no rows.
	Exec(ctx context.Context, sql string) error
	// Prepare checks a query, which ends with Close.
	Prepare(ctx context.Context, sql string) (Query, error)
	Close()
}

// Query is ready to run.
type Query interface {
	// Columns returns those of the result in the nearest types that a table has. Names may repeat, and a struct's fields may have none.
	Columns() []schema.Field
	// TableColumns is Columns for a new table: a field that has the type of a bare NULL is an untyped string.
	TableColumns(ctx context.Context) ([]schema.Field, error)
	// AddPruningQuery says that all the rows which the query needs of some source are among those that a simple query reads.
	// That lets it skip rows even where DuckDB cannot describe its plan, as when it is very long. A query that is not valid says nothing.
	AddPruningQuery(sql string)
	// Run calls visit with batches, which are valid during the call. Where the types of as are not those of Columns, DuckDB casts.
	Run(ctx context.Context, as *batch.Layout, visit func(*batch.Batch) error) error
	Close()
}

// Table is rows for queries to read.
type Table struct {
	Layout *batch.Layout
	Rows   view.Relation
	// Feed, if set, stands in for Rows. Each scan calls it on a goroutine of its own. A batch must be valid while visit has it,
	// and may leave the unused columns empty.
	Feed func(ctx context.Context, unused []bool, visit func(*batch.Batch) error) error
	// Estimate is about how many rows Feed gives.
	Estimate int64
	// RowIDColumn names a column that comes before those of the rows. It holds their view.Place
	// if HasPlaces, and else 0. A query that needs no column reads this one, at no cost.
	RowIDColumn string
	HasRowIDs   bool
	// Progress, if set, is told of rows as they are read, on any goroutine.
	Progress func(rows int64)

	// LostDigits names a column whose nanoseconds have been cut off, where only the last digits of a result depend on them.
	LostDigits atomic.Pointer[string]
}

// Error is one that DuckDB found.
type Error struct {
	Message string
	Offset  int // of a byte in the SQL, or -1
	// MissingTable is the name that no table has, if that is the fault.
	MissingTable string
}

func (e *Error) Error() string { return e.Message }

// QueryType returns the type in which a query sees one of a table, and gives it back.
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
