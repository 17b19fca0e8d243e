package attached

import (
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/view"
	"lakefs-mount/schema"
)

// ShapeOf shows the table's files in some columns.
func (t *Table) ShapeOf(c foreign.Columns, stamps view.Stamps) (*view.Shape, error) {
	return view.NewShape(view.Table{
		ID: t.ID, Schema: c.Schema, PartitionBy: c.PartitionBy, Naming: c.Naming, Cache: t.Cache, Time: time.Unix(0, 0),
	}, stamps)
}

// Relaxed returns fields that also hold the rows of an earlier schema, as only the keys of maps are "not null".
func Relaxed(fields []schema.Field) []schema.Field { return relaxed(fields, false) }

func relaxed(fields []schema.Field, areOfMap bool) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Required, f.Type.Fields = areOfMap && i == 0, relaxed(f.Type.Fields, f.Type.Kind == schema.Map)
	}
	return fields
}

// Lineage says what one schema of a table keeps of an earlier one.
type Lineage struct {
	// Was has, by the id of a later field, the earlier one whose values it shows.
	Was map[int32]*schema.Field
	// Loses means that an earlier field has no later one.
	Loses bool
	// Replaces means that a later field has the name in files of an earlier one, but a type that need not hold its values.
	Replaces bool
}

// LineageOf goes by the names that fields have in files.
func LineageOf(before, after foreign.Columns) Lineage {
	l := Lineage{Was: map[int32]*schema.Field{}}
	var follow func(earlier, later []schema.Field)
	follow = func(earlier, later []schema.Field) {
		byName := make(map[string]*schema.Field, len(later))
		for i := range later {
			byName[schema.Fold(after.Naming.Of(&later[i]).Name)] = &later[i]
		}
		for i := range earlier {
			was := &earlier[i]
			is := byName[schema.Fold(before.Naming.Of(was).Name)]
			if is != nil && holds(&is.Type, &was.Type) {
				l.Was[is.ID] = was
				follow(was.Type.Fields, is.Type.Fields)
			} else {
				l.Loses, l.Replaces = true, l.Replaces || is != nil
			}
		}
	}
	follow(before.Schema.Fields, after.Schema.Fields)
	return l
}

func holds(later, earlier *schema.Type) bool {
	if later.Kind.IsNested() || earlier.Kind.IsNested() {
		return later.Kind == earlier.Kind
	}
	return convert.Widens(earlier, later) || earlier.Kind == schema.Date && later.Kind == schema.Timestamp && later.Zone == ""
}

// isSame reports whether two versions have one schema.
func isSame(a, b foreign.Columns) bool {
	return strings.EqualFold(a.Schema.String(), b.Schema.String()) && !LineageOf(a, b).Loses
}
