package evolve

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// Merge adds the fields of an input that the table lacks, and widens types so that they hold the input's.
// It never narrows, and keeps each "not null": what still does not fit is for the write to refuse.
// The columns whose ids are in exact do not become floating-point.
func (e *Editor) Merge(input []schema.Field, exact []int32) {
	e.AdoptTypes(input)
	e.merge(e.top(), input, exact)
}

func (e *Editor) merge(parent place, input []schema.Field, exact []int32) {
	for _, given := range input {
		at := parent.enter(given.Name)
		if at.index < 0 {
			given = convert.Finalize([]schema.Field{given})[0]
			given.Required = false
			e.add(at, given)
			continue
		}
		switch f := at.field(); {
		case convert.IsAllNull(given):
		case f.Type.Kind.IsNested() && f.Type.Kind == given.Type.Kind:
			e.merge(at, given.Type.Fields, exact)
		case !f.Type.Kind.IsNested():
			if wide := convert.CommonType(f.Type, given.Type); !wide.Kind.IsFloat() || !slices.Contains(exact, f.ID) {
				_ = e.retypeScalar(at, wide) // a widening cannot fail
			}
		}
	}
}
