package convert

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// FirstValueError means that an input has a value for an untyped field. The write must give the field a type, and start again.
type FirstValueError struct {
	Field schema.Field // of the table
	Type  schema.Type  // of the value; a string if the input is text
}

func (e *FirstValueError) Error() string {
	return fmt.Sprintf("%q has no type yet; give it one with alter --type", e.Field.Name)
}

// fitsAsNull reports whether a field of the input is null in every row, where the table's has another type.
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

// awaitsValue reports whether a field of the table takes only nulls from this input.
func (p *planner) awaitsValue(to *batch.Node) bool {
	return to.Field.Untyped && (p.options.AsksForTypes || p.options.Assigned)
}

// WasReset reports whether a restore has made a field untyped again, so that it may have another type now than some rows that left.
func (h History) WasReset(id int32) bool {
	return slices.ContainsFunc(h, func(c Conversion) bool {
		return slices.ContainsFunc(c.To.Fields, func(f schema.Field) bool { return f.ID == id && f.Untyped })
	})
}

// NullFailedCasts lets a plan from h.NewPlan give null for a value from before such a restore, if the field's next type cannot hold it.
func (h History) NullFailedCasts(plan Plan) {
	for i := range plan {
		f := &plan[i].target.Field
		plan[i].nullsMisfits = plan[i].cast != nil && !f.Required && h.WasReset(f.ID)
	}
}

// NullsFailedCasts reports whether Apply may turn a value into a null.
func (r *Rule) NullsFailedCasts() bool { return r.nullsMisfits }

// castOrNull is castValues for a rule with nullsMisfits.
func (r *Rule) castOrNull(out, in *batch.Column) {
	var value []byte
	var err error
	out.Def = slices.Clone(out.Def) // it may be the input's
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
