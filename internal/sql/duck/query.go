//go:build cgo

package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

type query struct {
	*engine
	sql            string
	statement      db.PreparedStatement
	columns        []schema.Field
	needsCast      []bool // by column
	pruningQueries []string
	isExact        bool // the query sees exactInstant columns
	hasCollation   bool // or the audit could not tell
	hazards        hazards
	insertions     []insertion // the checks that were inserted into sql
}

func (e *engine) Prepare(ctx context.Context, sql string) (Query, error) {
	q := &query{engine: e, sql: sql}
	e.showsExact = false
	err := e.interruptibly(ctx, q.prepare)
	if err == nil {
		err = q.check(ctx)
	}
	if err != nil {
		q.Close()
		return nil, err
	}
	return q, nil
}

func (q *query) Close() { db.DestroyPrepare(&q.statement) }

func (q *query) Columns() []schema.Field { return q.columns }

func (q *query) AddPruningQuery(sql string) { q.pruningQueries = append(q.pruningQueries, sql) }

// prepare prepares the query's last step, after running any earlier steps. A PIVOT has several steps, of which the first find its columns.
func (q *query) prepare() error {
	var steps db.ExtractedStatements
	defer db.DestroyExtracted(&steps)
	count := db.ExtractStatements(q.connection, q.sql, &steps)
	if count == 0 {
		return errorOf(db.ExtractStatementsError(steps), q.sql)
	}
	for step := range count {
		if q.Close(); db.PrepareExtractedStatement(q.connection, steps, step, &q.statement) != db.StateSuccess {
			return errorOf(db.PrepareError(q.statement), q.sql)
		}
		if step < count-1 {
			if err := q.execute(func(db.DataChunk) error { return nil }); err != nil {
				return err
			}
		}
	}
	if db.NParams(q.statement) > 0 {
		return errors.New("a statement takes no parameters; write the values in it, or use SET VARIABLE and getvariable")
	}
	q.needsCast = make([]bool, db.PreparedStatementColumnCount(q.statement))
	for i := range q.needsCast {
		t := nearestType(db.PreparedStatementColumnLogicalType(q.statement, db.IdxT(i)), &q.needsCast[i])
		q.columns = append(q.columns, schema.Field{Name: db.PreparedStatementColumnName(q.statement, db.IdxT(i)), Type: t})
	}
	return nil
}

// execute streams the result. It checks the columns first, since DuckDB looks at a file again when it runs.
func (q *query) execute(visit func(db.DataChunk) error) error {
	var result db.Result
	defer db.DestroyResult(&result)
	if err := q.start(&result); err != nil {
		return err
	}
	if q.columns != nil && !q.hasColumnsOf(&result) {
		return errors.New("the columns of the query changed as it began; run it again when its files are complete")
	}
	for {
		chunk := db.FetchChunk(result)
		if chunk.Ptr == nil {
			break
		}
		err := visit(chunk)
		if db.DestroyDataChunk(&chunk); err != nil {
			return err
		}
	}
	if message := db.ResultError(&result); message != "" {
		return errorOf(message, q.sql)
	}
	return nil
}

func (q *query) hasColumnsOf(result *db.Result) bool {
	same := int(db.ColumnCount(result)) == len(q.columns)
	for i := 0; same && i < len(q.columns); i++ {
		var needsCast bool
		t := nearestType(db.ColumnLogicalType(result, db.IdxT(i)), &needsCast)
		same = !needsCast && sameLayout(&t, &q.columns[i].Type)
	}
	return same
}

func (q *query) Run(ctx context.Context, as *batch.Layout, visit func(*batch.Batch) error) error {
	q.showsExact, q.watchFor = q.isExact, q.hazards
	for _, table := range q.tables { // an earlier query may have copied the table's rows and cut them
		if column := table.LostDigits.Load(); column != nil && q.hazards.needsNanos {
			return errNeedsNanos(*column)
		}
	}
	run, prefix := q, q.casts(as.Schema.Fields)
	if prefix != "" {
		run = &query{engine: q.engine, sql: prefix + q.sql + ")"}
		defer run.Close()
	}
	defer func() {
		for _, table := range q.tables {
			table.filters = nil
		}
	}()
	err := q.setFilters(ctx)
	if err == nil && run != q {
		if err = q.interruptibly(ctx, run.prepare); err == nil {
			run.columns = as.Schema.Fields
		}
	}
	if err == nil {
		err = q.interruptibly(ctx, func() error { return run.execute(newShredder(as, visit).add) })
	}
	if fault, isFromDuckDB := errors.AsType[*Error](err); isFromDuckDB {
		fault.Offset = q.offsetAsGiven(max(-1, fault.Offset-len(prefix)))
	}
	return err
}

// casts returns the start of an outer query that casts this query's columns to some types, or "" if they have those types already.
func (q *query) casts(to []schema.Field) string {
	columns, needsAny := make([]string, len(to)), false
	for i := range to {
		if columns[i] = fmt.Sprint("#", i+1); q.needsCast[i] || !sameLayout(&q.columns[i].Type, &to[i].Type) {
			columns[i], needsAny = cast(columns[i], &q.columns[i].Type, &to[i]), true
		}
	}
	if !needsAny {
		return ""
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM ("
}

// cast returns the SQL that casts a value. It fails on text with digits beyond the microsecond, which DuckDB would cut off.
func cast(value string, from *schema.Type, to *schema.Field) string {
	if from.Kind == schema.String && (to.Type.Kind == schema.Timestamp || to.Type.Kind == schema.Duration) {
		fault := sqltext.Literal(fmt.Sprintf("column %q: SQL has no digits beyond the microsecond in this type; leave them out of ", to.Name))
		value = fmt.Sprintf(`CASE WHEN regexp_matches(%[1]s, '\.\d{6}0*[1-9]') THEN error(%s || %[1]s) ELSE %[1]s END`, value, fault)
	}
	return fmt.Sprintf("CAST(%s AS %s)", value, typeText(&to.Type))
}

// TableColumns has to run a probe, since a result shows the type of NULL as INTEGER. In a union with TINYINT, only
// a real INTEGER keeps its type.
func (q *query) TableColumns(ctx context.Context) ([]schema.Field, error) {
	isInteger := func(f schema.Field) bool { return f.Type.Kind == schema.Int32 }
	if !convert.AnyField(isInteger, q.columns...) {
		return q.columns, nil
	}
	values := make([]string, len(q.columns))
	withInt8 := convert.MapFields(q.columns, func(i int, f *schema.Field) {
		f.Name = cmp.Or(f.Name, fmt.Sprint("v", i+1)) // a type's text needs a name for each field of a struct
		if isInteger(*f) {
			f.Type.Kind = schema.Int8
		}
	})
	for i, f := range withInt8 {
		if values[i] = "NULL"; convert.AnyField(isInteger, q.columns[i]) {
			values[i] += "::" + typeText(&f.Type)
		}
	}
	probe := &query{engine: q.engine, sql: "FROM (" + q.sql + ") UNION ALL SELECT " + strings.Join(values, ", ")}
	defer probe.Close()
	err := q.interruptibly(ctx, probe.prepare)
	if _, isFromDuckDB := errors.AsType[*Error](err); isFromDuckDB { // some column's type has no union with the nearest stored type
		return q.columns, nil
	} else if err != nil {
		return nil, err
	}
	return markNullTypes(q.columns, probe.columns), nil
}

// markNullTypes turns each int32 field that the probe returned as int8 into an untyped string. A map's key always keeps a type.
func markNullTypes(fields, probed []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for i := range min(len(fields), len(probed)) {
		f := &fields[i]
		if f.Type.Fields = markNullTypes(f.Type.Fields, probed[i].Type.Fields); f.Type.Kind == schema.Int32 && probed[i].Type.Kind == schema.Int8 {
			f.Type.Kind, f.Untyped = schema.String, !f.Required
		}
	}
	return fields
}
