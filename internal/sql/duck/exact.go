//go:build cgo

package duck

import (
	"context"
	"errors"
	"slices"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/schema"
)

// exactInstant is an alias of TIMESTAMP_NS. DuckDB has no zoned type with nanoseconds. A query sees such a column as an
// exactInstant, in UTC, if TimeZone is UTC and the query only compares, sorts, groups or copies the column. Any other
// query sees TIMESTAMPTZ, cut to microseconds. Nanoseconds in a duration or in a nested zoned timestamp are always cut.
const exactInstant = "TIMESTAMPTZ_NS"

// registerExactInstant makes the alias known, as DuckDB looks it up to sort such a column.
func (e *engine) registerExactInstant() error {
	t := db.CreateLogicalType(db.TypeTimestampNS)
	defer db.DestroyLogicalType(&t)
	if db.LogicalTypeSetAlias(t, exactInstant); db.RegisterLogicalType(e.connection, t, db.CreateTypeInfo{}) != db.StateSuccess {
		return errors.New("DuckDB does not take the type " + exactInstant)
	}
	return nil
}

func isFineInstant(t *schema.Type) bool { return t.Unit == schema.Nano && t.Zone != "" }

// shown returns the type in which a column is handed to DuckDB. For an exactInstant, that is a timestamp of nanoseconds with no zone.
func shown(t *schema.Type, isExact bool) *schema.Type {
	if isExact && isFineInstant(t) {
		return &schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}
	}
	return t
}

func (e *engine) CutNanoseconds() { e.cutsAlways = true }

// mayBeExact reports whether some table has a column that could be an exactInstant, and the session's time zone is UTC.
func (e *engine) mayBeExact(ctx context.Context) (bool, error) {
	if e.cutsAlways || !slices.ContainsFunc(e.tables, func(s *registeredTable) bool {
		return slices.ContainsFunc(s.Layout.Schema.Fields, func(f schema.Field) bool { return isFineInstant(&f.Type) })
	}) {
		return false, nil
	}
	var isUTC bool
	err := e.evaluateText(ctx, "current_setting('TimeZone')", func(zone []byte) { isUTC = string(zone) == "UTC" })
	return isUTC, err
}
