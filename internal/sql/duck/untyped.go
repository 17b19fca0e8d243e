//go:build cgo

package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// TableColumns has to run a probe, since a result shows the type of NULL as INTEGER. In a union with TINYINT, only
// a real INTEGER keeps its type.
func (q *query) TableColumns(ctx context.Context) ([]schema.Field, error) {
	isInteger := func(f schema.Field) bool { return f.Type.Kind == schema.Int32 }
	if !convert.AnyField(isInteger, q.columns...) {
		return q.columns, nil
	}
	values := make([]string, len(q.columns))
	for i, f := range withInt8(q.columns) {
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

// withInt8 returns a copy of fields with int8 in place of int32, and with names for unnamed struct fields.
func withInt8(fields []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Name = cmp.Or(fields[i].Name, fmt.Sprint("v", i+1))
		t := &fields[i].Type
		if t.Fields = withInt8(t.Fields); t.Kind == schema.Int32 {
			t.Kind = schema.Int8
		}
	}
	return fields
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
