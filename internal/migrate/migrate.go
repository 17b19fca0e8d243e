// Package migrate turns the commits of a table of another format into edits of a native one.
//
// After each step, the native schema has the source's fields in the source's order, and a field keeps its id for as long as the
// source keeps its values. A row that leaves is found by its values, so such a step reads the native table.
package migrate

import (
	"context"
	"slices"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/view"
	"lakefs-mount/schema"
)

// Declared returns a source's schema as a user would declare it.
func Declared(s schema.Schema) schema.Schema {
	s.Fields = slices.Clone(s.Fields)
	for i := range s.Fields {
		f := &s.Fields[i]
		f.ID, f.Masked, f.Type.Fields = 0, false, Declared(schema.Schema{Fields: f.Type.Fields}).Fields
	}
	return s
}

// Copy visits some rows in the columns of a table. progress may be nil.
func Copy(ctx context.Context, rows view.Relation, table *batch.Layout, progress func(done, total int64), visit func(*batch.Batch) error) error {
	plan, err := convert.NewPlan(rows.Shape.Layout, table, convert.Options{})
	if err != nil {
		return err
	}
	done, total := int64(0), rows.Count()
	return rows.ScanAll(ctx).Each(func(in *batch.Batch) error {
		out, err := plan.Apply(in, done)
		if err != nil {
			return err
		}
		if done += int64(in.Rows); progress != nil {
			progress(done, total)
		}
		return visit(out)
	})
}
