//go:build cgo

package duck

import (
	"context"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

func (q *query) ReadBack(ctx context.Context) ([]string, error) {
	typed, err := q.TableColumns(ctx)
	expressions := make([]string, len(typed))
	for i, f := range typed {
		switch name := sqltext.Quote(f.Name); {
		case f.Untyped:
			expressions[i] = "NULL"
		case db.PreparedStatementColumnType(q.statement, db.IdxT(i)) == db.TypeHugeInt:
			expressions[i] = name + "::HUGEINT"
		case q.needsCast[i], q.hasCollation && convert.AnyField(isText, f), convert.AnyField(changesInTable, f), convert.AnyField(mayBeHuge, f.Type.Fields...):
		default:
			expressions[i] = name
		}
	}
	return expressions, err
}

func isText(f schema.Field) bool { return f.Type.Kind == schema.String || f.Type.Kind == schema.JSON }

func mayBeHuge(f schema.Field) bool { return f.Type.Precision == schema.MaxPrecision }

// changesInTable reports whether a query may see other values or another type after a table has held a field. An
// interval's days become hours, for one.
func changesInTable(f schema.Field) bool {
	return f.Untyped || f.Type.Kind == schema.Duration || isFineInstant(&f.Type)
}
