package convert

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// FirstValueError means that an input has a value for an untyped field. The write must give the field a type, and start again.
type FirstValueError struct {
	Field schema.Field // the table's field
	Type  schema.Type  // the value's type; a string if the input is text
}

func (e *FirstValueError) Error() string {
	return fmt.Sprintf("%q has no type yet; give it one with alter --type", e.Field.Name)
}

// fitsAsNull reports whether the input's field is null in every row and has another type than the table's field.
func (p *planner) fitsAsNull(from, to *batch.Node) bool {
	a, b := &from.Field, &to.Field
	switch {
	case a.Type.Kind == schema.Null:
		return true
	case p.stored: // an untyped element that becomes nested is a new field
		return a.ID != b.ID && a.ID > 0 && a.Type.Kind != b.Type.Kind && (a.Type.Kind.IsNested() || b.Type.Kind.IsNested())
	}
	return p.options.IsAllNull != nil && a.Type.String() != b.Type.String() && p.options.IsAllNull(from)
}

// WasReset reports whether a restore has made a field untyped again. The field may since have taken a type that does not suit
// the rows from before the restore.
func (h History) WasReset(id int32) bool {
	return slices.ContainsFunc(h, func(c Conversion) bool {
		return slices.ContainsFunc(c.To.Fields, func(f schema.Field) bool { return f.ID == id && f.Untyped })
	})
}

// NullFailedCasts changes a plan from h.NewPlan: in a field that WasReset, an old value that does not fit the new type becomes null.
func (h History) NullFailedCasts(plan Plan) {
	for i := range plan {
		f := &plan[i].leaf.Field
		plan[i].NullsFailedCasts = plan[i].cast != nil && !f.Required && h.WasReset(f.ID)
	}
}

// castOrNull is like castValues, but turns a value that does not fit into a null.
func (r *Rule) castOrNull(out, in *batch.Column) {
	var value []byte
	var err error
	out.Def = slices.Clone(out.Def) // the levels may be shared with the input
	next := 0
	for entry, def := range out.Def {
		if def < out.MaxDef {
			continue
		}
		if value, err = r.cast(value[:0], in.Value(next)); err == nil {
			out.AppendValue(value)
		} else {
			out.Def[entry]--
		}
		next++
	}
}

// AnyField reports whether any of the fields, or a member of one at any depth, passes a test.
func AnyField(test func(schema.Field) bool, fields ...schema.Field) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool { return test(f) || AnyField(test, f.Type.Fields...) })
}

// HasUntyped reports whether any of the fields, or a member of one at any depth, is untyped.
func HasUntyped(fields ...schema.Field) bool {
	return AnyField(func(f schema.Field) bool { return f.Untyped }, fields...)
}

// MapFields returns a deep copy of fields, after calling change with each field at any depth and its position among its siblings.
func MapFields(fields []schema.Field, change func(int, *schema.Field)) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		change(i, &fields[i])
		fields[i].Type.Fields = MapFields(fields[i].Type.Fields, change)
	}
	return fields
}
