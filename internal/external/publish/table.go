package publish

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// table is the exported rows in types that Delta has.
type table struct {
	schema schema.Schema
	// layout differs from schema only in keeping durations, which are stored like the int64 that they become.
	layout          *batch.Layout
	plan            convert.Plan // nil if the served files can be copied as they are
	hasTimestampNTZ bool
	partitionBy     []int // columns
	files           []*dataFile
	notices         []string
}

// dataFile is a served file that becomes a data file of the Delta table.
type dataFile struct {
	*view.ServedFile
	id        string
	partition [][]byte // nil for null
}

func newTable(rows view.Relation) (t *table, err error) {
	t = new(table)
	shown := rows.Projection.Layout
	t.layout = batch.NewLayout(schema.Schema{Fields: mapScalars(shown.Schema.Fields, deltaType)})
	t.schema.Fields = mapScalars(t.layout.Schema.Fields, durationAsInt)
	for i := range shown.Leaves {
		was, is := shown.Leaves[i].Field.Type, durationAsInt(t.layout.Leaves[i].Field.Type)
		t.hasTimestampNTZ = t.hasTimestampNTZ || is.Kind == schema.Timestamp && is.Zone == ""
		if was.String() != is.String() {
			t.notice("column %q is %s, which Delta lacks, so it is published as %s, with the same values", shown.Leaves[i].Name(), was, delta.TypeName(&is))
		}
	}
	if len(t.notices) > 0 {
		if t.plan, err = convert.NewPlan(shown, t.layout, convert.Options{Assigned: true}); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(shown.Leaves, func(l batch.Leaf) bool { return strings.ContainsAny(l.Name(), " ,;{}()=\n\t") }); i >= 0 {
		t.notice("column %q has a space or one of ,;{}()= in its name, which some engines refuse; if yours does, rename it", shown.Leaves[i].Name())
	}
	for _, p := range rows.Files {
		if len(p.Selections()) > 0 {
			t.files = append(t.files, &dataFile{ServedFile: p})
		}
	}
	t.partition(rows.Projection)
	for _, p := range t.files {
		p.id = fmt.Sprintf("%x", xxh3.Hash128(fmt.Appendf(nil, "%s %v %s", p.Name(), t.partitionBy, t.schema)).Bytes())
	}
	return t, nil
}

func (t *table) notice(format string, args ...any) {
	t.notices = append(t.notices, fmt.Sprintf(format, args...))
}

// mapScalars converts every scalar type, and drops the field ids and masks, which Delta has no place for.
func mapScalars(fields []schema.Field, to func(schema.Type) schema.Type) []schema.Field {
	mapped := make([]schema.Field, len(fields))
	for i, f := range fields {
		if f.Type.Kind.IsNested() {
			f.Type.Fields = mapScalars(f.Type.Fields, to)
		} else {
			f.Type = to(f.Type)
		}
		mapped[i] = schema.Field{Name: f.Name, Type: f.Type, Required: f.Required}
	}
	return mapped
}

var substitutes = map[schema.Kind]schema.Type{
	schema.Uint8: {Kind: schema.Int16}, schema.Uint16: {Kind: schema.Int32}, schema.Uint32: {Kind: schema.Int64},
	schema.Uint64: {Kind: schema.Decimal, Precision: 20}, schema.Float16: {Kind: schema.Float32},
	schema.UUID: {Kind: schema.String}, schema.Time: {Kind: schema.String}, schema.JSON: {Kind: schema.String},
	schema.Binary: {Kind: schema.Binary},
}

func deltaType(t schema.Type) schema.Type {
	if substitute, has := substitutes[t.Kind]; has {
		return substitute
	}
	switch {
	case t.Kind != schema.Timestamp:
		return t
	case t.Zone == "":
		return delta.Primitives["timestamp_ntz"]
	}
	return delta.Primitives["timestamp"]
}

func durationAsInt(t schema.Type) schema.Type {
	if t.Kind == schema.Duration {
		return schema.Type{Kind: schema.Int64}
	}
	return t
}
