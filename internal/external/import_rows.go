package external

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// declaredSchema returns a source's schema as a user would declare it, without field ids or masks.
func declaredSchema(s schema.Schema) schema.Schema {
	s.Fields = slices.Clone(s.Fields)
	for i := range s.Fields {
		f := &s.Fields[i]
		f.ID, f.Masked, f.Type.Fields = 0, false, declaredSchema(schema.Schema{Fields: f.Type.Fields}).Fields
	}
	return s
}

// copyRows visits some rows, converted to a table's layout. progress may be nil.
func copyRows(ctx context.Context, rows view.Relation, table *batch.Layout, progress func(done, total int64), visit func(*batch.Batch) error) error {
	plan, err := convert.NewPlan(rows.Projection.Layout, table, convert.Options{})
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

func rowsAt(ctx context.Context, from *attached.History, version int64) (view.Relation, error) {
	f, err := from.Version(ctx, version)
	if err != nil {
		return view.Relation{}, err
	}
	rows, err := f.Rows(ctx, f.Files)
	return rows.Relation(), err
}

// verifyRows fails unless the native rows equal the rows of the source's newest version. A log
// may claim changes that its files do not have.
func verifyRows(ctx context.Context, from *attached.History, native view.Relation, sorter *spill.Sorter) error {
	f, err := from.Version(ctx, from.Head())
	if err != nil || native.Count() == 0 {
		return err
	}
	columns, equal := f.Columns, int64(0)
	columns.Schema.Fields = withNullability(columns.Schema.Fields, native.Projection.Layout.Schema.Fields)
	projection, err := from.Projection(columns, view.VersionFolder)
	if err != nil {
		return err
	}
	var source []manifest.Selection
	for _, file := range f.Files {
		source = append(source, manifest.Whole(file.Selections()[0].File, manifest.Delete))
	}
	matcher := view.Matcher{Scans: []*view.Scan{native.ScanAll(ctx), projection.RelationOfSelections(source).ScanAll(ctx)}, Cancel: func(_, _ view.RowID) { equal++ }}
	if err = matcher.Run(sorter); err == nil && equal != native.Count() {
		err = errors.New("the source's commits do not lead to the rows of its newest version; leave out --history")
	}
	return err
}
