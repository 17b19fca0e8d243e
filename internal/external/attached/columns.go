package attached

import (
	"slices"
	"time"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// ShapeOf shows the table's files in some columns.
func (t *Table) ShapeOf(c foreign.Columns, stamps view.FolderKind) (*view.Projection, error) {
	return view.NewProjection(view.Table{
		ID: t.ID, Schema: c.Schema, PartitionBy: c.PartitionBy, Naming: c.Naming, Cache: t.Cache, Time: time.Unix(0, 0),
	}, stamps)
}

// Nullable returns fields that also hold the rows of an earlier schema, as only the keys of maps are "not null".
func Nullable(fields []schema.Field) []schema.Field { return nullable(fields, false) }

func nullable(fields []schema.Field, areOfMap bool) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Required, f.Type.Fields = areOfMap && i == 0, nullable(f.Type.Fields, f.Type.Kind == schema.Map)
	}
	return fields
}
