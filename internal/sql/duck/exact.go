//go:build cgo

package duck

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// exactInstant is an alias of TIMESTAMP_NS. DuckDB has no zoned type with nanoseconds. A query sees such a column as an
// exactInstant, in UTC, if TimeZone is UTC and the query only compares, sorts, groups or copies the column. Any other
// query sees TIMESTAMPTZ, cut to microseconds. Nanoseconds in a duration or in a nested zoned timestamp are always cut.
const exactInstant = "TIMESTAMPTZ_NS"

// registerExactInstant makes the alias known, as DuckDB signatures it up to sort such a column.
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

// mayCoerce matches a string or a long number. A query that has neither and reads no table needs no audit.
var mayCoerce = base.LazyRegexp(`['$]|\d{8}`)

// check audits a prepared query. It prepares the query again if its zoned timestamps can be shown exactly.
func (q *query) check(ctx context.Context) error {
	if len(q.tables) == 0 && !mayCoerce().MatchString(q.sql) {
		return nil
	}
	mayBeExact, err := q.mayBeExact(ctx)
	var found *audit
	if mayBeExact {
		q.showsExact = true
		found, err = q.audit(ctx)
		q.isExact = found.hasExact && !found.misusesExact
	}
	if q.showsExact = q.isExact; err == nil && q.isExact {
		q.columns = nil
		err = q.interruptibly(ctx, q.prepare)
	} else if err == nil {
		found, err = q.audit(ctx)
	}
	if err != nil {
		return err
	} else if found.misusesExact {
		return errors.New("a variable holds nanoseconds with a zone, which can only be compared in UTC or stored; set it to date_trunc('microsecond', ...)")
	}
	if found.err == nil && found.coercions != nil {
		left, err := q.addChecks(ctx, found.coercions)
		if err != nil {
			return err
		}
		for _, c := range left {
			found.watchProvenance(c)
		}
	}
	q.hazards = found.hazards
	return found.err
}

func (q *query) audit(ctx context.Context) (*audit, error) {
	a := &audit{sql: q.sql, tables: q.tables, ctes: map[any]node{}}
	// Long lists are shortened, because a plan's JSON takes some hundred times the memory of its query.
	err := q.evaluateText(ctx, describe(sqltext.ShortenLists(q.sql, signatureOf), "skip_null := true, skip_empty := true"), func(text []byte) {
		var described struct{ Plans []any }
		a.needsNanos = json.Unmarshal(text, &described) != nil || len(described.Plans) == 0
		for _, plan := range described.Plans {
			a.operator(nodeOf(plan))
		}
	})
	return a, err
}
