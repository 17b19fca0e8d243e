package evolve

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// Merge adds the fields of an input that the table lacks, and widens types so that they hold the input's values. It never
// narrows a type or lifts a "not null", so the write may still refuse a value. The columns whose ids are in exact never
// become floating-point.
func (e *Editor) Merge(input []schema.Field, exact []int32) {
	e.AdoptTypes(input)
	e.merge(e.top(), input, exact)
}

func (e *Editor) merge(parent slot, input []schema.Field, exact []int32) {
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

// AdoptTypes gives each untyped field the type that it has in an input, and changes nothing else.
func (e *Editor) AdoptTypes(input []schema.Field) { e.adopt(e.top(), input) }

func (e *Editor) adopt(parent slot, input []schema.Field) {
	for _, given := range input {
		switch at := parent.enter(given.Name); {
		case at.index < 0 || convert.IsAllNull(given):
		case at.field().Untyped:
			e.give(at, convert.Finalize([]schema.Field{given})[0])
		case at.field().Type.Kind == given.Type.Kind:
			e.adopt(at, given.Type.Fields)
		}
	}
}

// GiveType sets the type of the field with an id, if that field is still untyped.
func (e *Editor) GiveType(id int32, t schema.Type) { e.giveWithin(e.top(), id, t) }

func (e *Editor) giveWithin(parent slot, id int32, t schema.Type) {
	for _, f := range parent.field().Type.Fields {
		if f.ID == id && f.Untyped {
			e.give(parent.enter(f.Name), convert.Finalize([]schema.Field{{Type: t}})[0])
		} else if f.Type.Kind.IsNested() {
			e.giveWithin(parent.enter(f.Name), id, t)
		}
	}
}

// give sets the type of an untyped field. Stored rows are null in it, so no value needs converting.
func (e *Editor) give(at slot, given schema.Field) {
	f := at.field()
	// The field needs a new id if old files could not be read as the new type. An id keeps its nesting, and only a string
	// converts to every scalar.
	isNew := given.Type.Kind.IsNested() || f.Type.Kind != schema.String && f.Type.Kind != given.Type.Kind
	f.Type, f.Masked, f.Untyped, f.Inferred = given.Type, given.Masked, false, f.Inferred && given.Type.Kind == schema.String
	if isNew {
		*f = Numbered([]schema.Field{*f}, &e.LastID)[0]
	}
	e.note("gave %s the type %s", at.path, f.Type)
}
